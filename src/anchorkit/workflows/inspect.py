"""What a model is made of, and what may be wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from anchorkit.errors import AnchorkitError
from anchorkit.inference.options import ModelOptions
from anchorkit.models import ModelLike, resolve_model
from anchorkit.models.device_file import DeviceFile
from anchorkit.network import Network
from anchorkit.network.memory import VALUE_BYTES, peak_values
from anchorkit.network.mistakes import Mistake, likely_mistakes
from anchorkit.network.store import read_model_names
from anchorkit.network.weights import WeightsFile, weights_file_bytes
from anchorkit.options import documents


@dataclass(frozen=True)
class Inspection:
    """A model's network, and the likely mistakes in its files.

    Attributes:
        network: The layers and heads.
        mistakes: The likely mistakes.
        file_bytes: The size of an export's files, or else of the model's Darknet weights.
        activation_bytes: The most memory that the activations of one image take at once, in `precision`.
        precision: An export's, or else `float32`.
        seen: The number of images that the weights were trained on. It is None without weights that fit.
    """

    network: Network
    mistakes: tuple[Mistake, ...]
    file_bytes: int
    activation_bytes: int
    precision: str
    seen: int | None = None

    @property
    def parameters(self) -> int:
        return self.network.parameters

    @property
    def flops(self) -> int:
        return self.network.flops


@documents(ModelOptions)
def inspect_model(model: ModelLike, **options: Any) -> Inspection:
    """Describe a model's network, and check its cfg, weights and names for likely mistakes.

    Args:
        model: A named model, a run folder, a cfg, an export or a `Model`.
        **options: The fields of `ModelOptions`, which are named like the command's options.

    Returns:
        The `network`, `parameters`, `flops`, `file_bytes`, `activation_bytes` and `mistakes`.

    Example:
        >>> anchorkit.inspect_model("runs/demo/run").network.classes
        3
    """
    chosen = ModelOptions.parse(**options)
    source = resolve_model(model, chosen.weights, chosen.names)
    export = source.read_export() if source.export else None
    network = chosen.resized(export.network if export else source.network())
    mistakes = likely_mistakes(network)
    seen = source.loaded.seen if source.loaded else None
    if source.published and "weights" in chosen.given:
        seen = source.load().seen
    if source.weights:
        with _noting(mistakes, given="weights" in chosen.given):
            stored = WeightsFile.read(source.weights)
            stored.unpack(network)
            seen = stored.seen
    names_file = source.names or (source.cfg and source.cfg.with_suffix(".names"))
    if names_file and (source.names or names_file.exists()):
        with _noting(mistakes, given="names" in chosen.given):
            read_model_names(names_file, network.classes)
    precision = export.precision if export else "float32"
    if isinstance(export, DeviceFile):
        costs = sum(map(len, export.contents)), export.activation_bytes
    else:
        file = source.export or source.weights
        file_bytes = file.stat().st_size if file else weights_file_bytes(network)
        costs = file_bytes, VALUE_BYTES[precision] * peak_values(network)
    return Inspection(network, tuple(mistakes), *costs, precision, seen)


@contextmanager
def _noting(mistakes: list[Mistake], *, given: bool) -> Iterator[None]:
    """Add an error in the block to `mistakes`, unless its file was `given`.

    A fault in a file that was only found beside the cfg is a mistake to list, and not an error.
    """
    try:
        yield
    except AnchorkitError as error:
        if given:
            raise
        mistakes.append(Mistake(None, f"{error.file}: {error.message}"))
