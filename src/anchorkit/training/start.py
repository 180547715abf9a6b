"""Where training starts: a built-in network or a cfg, and whatever trained weights there are for it."""

from pathlib import Path
from typing import NamedTuple

from anchorkit.data.names import read_names
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike
from anchorkit.network import Network, read_network
from anchorkit.network.architectures import ARCHITECTURES, MOBILENET_FROZEN_LAYERS
from anchorkit.network.store import BACKBONE, RUN_CFG, find_cfg
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.training.mobilenet import backbone_weights


class Start(NamedTuple):
    """`trained` may lack layers. Those before `frozen` will not learn."""

    network: Network
    trained: Weights
    frozen: int = 0
    name: str | None = None  # of a built-in network

    @property
    def any_size(self) -> bool:
        """Whether the network has no input size of its own."""
        return self.name is not None and ARCHITECTURES[self.name].any_size


def find_start(model: PathLike, weights: PathLike | None, pretrained: bool, names: tuple[str, ...]) -> Start:
    """`model` is a built-in name, a cfg or a run folder."""
    if architecture := ARCHITECTURES.get(name := str(model).lower()):
        network = architecture.build(len(names))
        network.require_detector()
        frozen = MOBILENET_FROZEN_LAYERS if architecture.on_mobilenet else 0
        trained: Weights = {}
        if weights is not None:
            trained = _trained(Path(weights), network, names)
        elif pretrained and architecture.on_mobilenet:
            trained = backbone_weights(network)
        return Start(network, trained, min(frozen, max(trained, default=-1) + 1), name)
    if not Path(model).exists():
        raise AnchorkitError(
            f"no model {str(model)!r}", f"Give a cfg, or one of: {', '.join(ARCHITECTURES)}."
        )
    cfg = find_cfg(model)
    network = read_network(cfg)
    network.require_detector()
    if len({type(head) for head in network.heads}) > 1:
        raise AnchorkitError("[region] and [yolo] heads cannot train together", "Use one kind.", cfg)
    notices.info(
        f"The cfg's batch, learning rate and augmentation are for Darknet; {cfg.name} trains with ours."
    )
    if weights is None and pretrained and cfg.with_suffix(".weights").exists():
        weights = cfg.with_suffix(".weights")
        notices.info(f"Starting from {weights}.")
    return Start(network, {} if weights is None else _trained(Path(weights), network, names))


def _trained(path: Path, network: Network, names: tuple[str, ...]) -> Weights:
    """The layers of a file or a run folder, less any outputs that the names beside it show to be others'."""
    if path.is_dir():
        path = path / BACKBONE if (path / BACKBONE).exists() else (path / RUN_CFG).with_suffix(".weights")
    stored = WeightsFile.read(path)
    trained, beside = (
        stored.unpack(stored.with_its_classes(network), partial=True),
        path.with_suffix(".names"),
    )
    if beside.exists() and read_names(beside) != names:
        for head in network.heads:
            trained.pop(head.index - 1, None)
    return trained


def with_frozen(start: Start, freeze: int | str | None) -> Start:
    """`freeze` is a number of layers, or `backbone`: all that start trained, before the first output."""
    if freeze is None:
        return start
    untrained = (layer.index for layer in start.network.convolutions if layer.index not in start.trained)
    text, most = str(freeze).lower(), min([start.network.heads[0].index - 1, *untrained])
    if text != "backbone" and not (text.isdecimal() and len(text) < 9 and int(text) <= most):
        remedy = f"Give `backbone`, or a number up to {most}: later layers are outputs, or start untrained."
        raise AnchorkitError(f"cannot freeze {freeze!r} layers", remedy)
    return start._replace(frozen=most if text == "backbone" else int(text))
