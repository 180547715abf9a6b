"""What a model is made of, and what may be wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.models import resolve_model
from anchorkit.network import Model, Network
from anchorkit.network.mistakes import Mistake, likely_mistakes
from anchorkit.network.store import read_model_names
from anchorkit.network.weights import WeightsFile


@dataclass(frozen=True)
class Inspection:
    """`seen` is the number of images that the weights were trained on; None without weights that fit."""

    network: Network
    mistakes: tuple[Mistake, ...]
    seen: int | None = None

    @property
    def parameters(self) -> int:
        return self.network.parameters

    @property
    def flops(self) -> int:
        return self.network.flops


def inspect_model(
    model: PathLike | Model,
    *,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    size: SizeLike | None = None,
    resize: str | None = None,
) -> Inspection:
    """Of a cfg, a run folder, an export or a built-in name. Any weights and names are checked too."""
    source = resolve_model(model, weights, names)
    network = source.network()
    network = network.with_resize(network.resize.override(size, resize))
    mistakes = likely_mistakes(network)
    seen = source.loaded.seen if source.loaded else None
    if source.weights:
        with _noting(mistakes, given=weights is not None):
            stored = WeightsFile.read(source.weights)
            stored.unpack(network)
            seen = stored.seen
    names_file = source.names or (source.cfg and source.cfg.with_suffix(".names"))
    if names_file and (names or names_file.exists()):
        with _noting(mistakes, given=names is not None):
            read_model_names(names_file, network.classes)
    return Inspection(network, tuple(mistakes), seen)


@contextmanager
def _noting(mistakes: list[Mistake], *, given: bool) -> Iterator[None]:
    """A fault in a file that was only found beside the cfg is a mistake to list, and not an error."""
    try:
        yield
    except AnchorkitError as error:
        if given:
            raise
        mistakes.append(Mistake(None, f"{error.file}: {error.message}"))
