"""What a model is made of, and what may be wrong with it."""

from dataclasses import dataclass
from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.network import Model, Network, read_network
from anchorkit.network.architectures import ARCHITECTURES
from anchorkit.network.mistakes import Mistake, likely_mistakes
from anchorkit.network.store import find_cfg, read_model_names
from anchorkit.network.weights import WeightsFile

_BUILT_IN_CLASSES = 20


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
    cfg, seen = None, None
    if isinstance(model, Model):
        network, seen = model.network, model.seen
    elif str(model).lower() in ARCHITECTURES and not Path(model).exists():
        network = ARCHITECTURES[str(model).lower()].build(_BUILT_IN_CLASSES)
    elif Path(model).suffix.lower() == ".onnx":
        from anchorkit.inference.onnx_file import read_export

        network = read_export(Path(model)).network
    else:
        network = read_network(cfg := find_cfg(model))
    network = network.with_resize(network.resize.override(size, resize))
    mistakes = likely_mistakes(network)
    for given, suffix in ((weights, ".weights"), (names, ".names")):
        beside = cfg.with_suffix(suffix) if cfg and cfg.with_suffix(suffix).exists() else None
        try:
            if (path := Path(given) if given else beside) and suffix == ".names":
                read_model_names(path, network.classes)
            elif path:
                (stored := WeightsFile.read(path)).unpack(network)
                seen = stored.seen
        except AnchorkitError as error:
            if given:
                raise
            mistakes.append(Mistake(None, f"{error.file}: {error.message}"))
    return Inspection(network, tuple(mistakes), seen)
