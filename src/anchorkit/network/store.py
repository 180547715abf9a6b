"""A model on disk: a `.cfg`, with `.weights` and `.names` beside it."""

from pathlib import Path

from anchorkit.claims import job
from anchorkit.data.names import numbered_names, read_names, to_stored
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike, check_free, encode_verbatim, read_verbatim, staged
from anchorkit.network.cfg import MAX_CFG_BYTES
from anchorkit.network.graph import Network
from anchorkit.network.model import Model
from anchorkit.network.weights import WeightsFile, pack_weights


def read_network(cfg: Path) -> Network:
    return Network.from_cfg(read_verbatim(cfg, MAX_CFG_BYTES), cfg)


def read_model(cfg: Path, weights: Path, names: Path | None) -> Model:
    """Read a model's files. Without `names`, they are sought beside the cfg."""
    network = read_network(cfg)
    if not weights.exists():
        raise AnchorkitError("no such weights file", "Name the weights with --weights.", weights)
    stored = WeightsFile.read(weights)
    return Model(network, stored.unpack(network), names_beside(cfg, names, network.classes), stored.seen)


@job()
def save_model(model: Model, cfg: PathLike, *, overwrite: bool = False) -> None:
    """Write a model as Darknet files. Nothing is replaced until all three are written.

    Args:
        model: The model to save.
        cfg: The cfg's path. The `.weights` and `.names` go beside it, with its stem.
        overwrite: Whether to replace files that exist.

    Example:
        >>> anchorkit.save_model(anchorkit.load_model("runs/demo/run"), "copy.cfg")
    """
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


def names_beside(cfg: Path, given: Path | None, classes: int) -> tuple[str, ...]:
    """Return the `given` names, or those with the stem of a model's file, or the only ones that fit."""
    own = given or cfg.with_suffix(".names")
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
