"""The table of losses. It names their classes as text, so that it can be read without PyTorch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from anchorkit.errors import AnchorkitError
from anchorkit.network import Network

if TYPE_CHECKING:
    from anchorkit.training.losses.base import Loss

# For each name that `--loss` takes, the class that trains each kind of head, or its `module:class` here.
LOSSES: dict[str, dict[str, "str | type[Loss]"]] = {
    "anchorkit": {
        "yolo": "yolo:YoloLoss",
        "region": "region:RegionLoss",
        "classifier": "base:ClassifierLoss",
    },
    "simota": {"yolo": "simota:SimOtaLoss", "region": "simota:SimOtaLoss"},
    "darknet": {"yolo": "darknet_yolo:DarknetYoloLoss", "region": "region:RegionLoss"},
}


def loss_type(network: Network, name: str) -> "type[Loss]":
    """Return the class by which the loss of this name trains the network's kind of head."""
    kind, *others = sorted({head.section.name for head in network.heads}) or ["classifier"]
    if others:
        raise AnchorkitError(
            f"[{kind}] and [{others[0]}] heads cannot train together", "Use one kind.", network.file
        )
    if kind not in LOSSES.get(name, ()):
        raise AnchorkitError(f"the loss {name!r} cannot train [{kind}] heads", "Choose another --loss.")
    row = LOSSES[name][kind]
    return resolve_name(f"{__name__}.{row}") if isinstance(row, str) else row
