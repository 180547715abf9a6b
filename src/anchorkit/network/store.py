"""A model on disk: a `.cfg`, with `.weights` and `.names` beside it."""

from pathlib import Path

from anchorkit.data.names import numbered_names, read_names, to_stored
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike, check_free, encode_verbatim, read_verbatim, staged
from anchorkit.network.cfg import MAX_CFG_BYTES
from anchorkit.network.graph import Network
from anchorkit.network.model import Model
from anchorkit.network.weights import WeightsFile, pack_weights

RUN_CFG, CHECKPOINT, BACKBONE = "model.cfg", "checkpoint.safetensors", "backbone.weights"


def find_cfg(model: PathLike) -> Path:
    """The cfg that a run folder or a cfg's own path names."""
    path = Path(model)
    cfg = path / RUN_CFG if path.is_dir() else path
    if not cfg.exists():
        found = f"this folder has no {RUN_CFG}" if path.is_dir() else "no such file or folder"
        if (path / CHECKPOINT).exists():
            raise AnchorkitError(
                "this run has not finished", "Wait for it, or train it on with --resume.", path
            )
        raise AnchorkitError(found, "Give a training run's folder or a .cfg file.", path)
    if cfg.suffix.lower() in (".weights", ".onnx", ".pt", ".pth", ".names", ".data"):
        raise AnchorkitError("this is not a cfg", "Give the model's .cfg file or its run folder.", path)
    return cfg


def read_network(cfg: Path) -> Network:
    return Network.from_cfg(read_verbatim(cfg, MAX_CFG_BYTES), cfg)


def load_model(model: PathLike, *, weights: PathLike | None = None, names: PathLike | None = None) -> Model:
    """Read a run folder or a cfg. Weights and names are found beside the cfg unless given."""
    cfg = find_cfg(model)
    network = read_network(cfg)
    weights_path = cfg.with_suffix(".weights") if weights is None else Path(weights)
    if not weights_path.exists():
        raise AnchorkitError("no such weights file", "Name the weights with --weights.", weights_path)
    stored = WeightsFile.read(weights_path)
    return Model(network, stored.unpack(network), _find_names(cfg, names, network.classes), stored.seen)


def save_model(model: Model, cfg: PathLike, *, overwrite: bool = False) -> None:
    """Write `cfg`, and the weights and names beside it. Nothing is replaced until all three are written."""
    paths = Path(cfg), Path(cfg).with_suffix(".weights"), Path(cfg).with_suffix(".names")
    for path in paths:
        check_free(path, overwrite)
    with staged(paths[0]) as cfg_part, staged(paths[1]) as weights_part, staged(paths[2]) as names_part:
        cfg_part.write_bytes(encode_verbatim(model.network.to_cfg()))
        names_part.write_bytes("".join(f"{name}\n" for name in to_stored(model.names)).encode())
        weights_part.write_bytes(pack_weights(model.weights, model.seen))


def read_model_names(path: Path, classes: int) -> tuple[str, ...]:
    names = read_names(path)
    if len(names) != classes:
        raise AnchorkitError(
            f"{len(names)} names for a model of {classes} classes",
            "Give one name a line, in the model's order, with --names.",
            path,
        )
    return names


def _find_names(cfg: Path, given: PathLike | None, classes: int) -> tuple[str, ...]:
    own = cfg.with_suffix(".names") if given is None else Path(given)
    if given is not None or own.exists():
        return read_model_names(own, classes)
    fitting = {}
    for path in cfg.parent.glob("*.names"):
        try:
            fitting[path] = read_model_names(path, classes)
        except AnchorkitError:
            continue  # another model's names
    if len(fitting) == 1:
        return fitting.popitem()[1]
    notices.warning(
        f"No single file of {classes} names is beside {cfg}, so classes are numbered. Use --names."
    )
    return numbered_names(classes)
