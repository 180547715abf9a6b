"""What every export says of itself, so that it can be used without the model that it came from."""

import json
from collections.abc import Mapping
from pathlib import Path

from anchorkit.data.names import are_numbered, numbered_names
from anchorkit.errors import AnchorkitError
from anchorkit.files import encode_verbatim
from anchorkit.network import Model, Network

# Format 2 adds the outputs "nms". Other exports still say 1, so that earlier releases open them.
FORMAT_VERSION = 2


def metadata_of(model: Model, outputs: str, precision: str, **more: object) -> dict[str, str]:
    """Return an export's metadata. The values of `more` are stored as JSON."""
    network = model.network
    return {
        "anchorkit_format": "2" if outputs == "nms" else "1",
        "outputs": outputs,
        "precision": precision,
        "names": json.dumps(model.names),
        "named": json.dumps(not are_numbered(model.names)),
        "resize": network.resize.mode,
        "anchors": json.dumps([head.anchors.round(4).tolist() for head in network.heads]),
        "strides": json.dumps([head.stride.tolist() for head in network.heads]),
        "cfg": encode_verbatim(network.to_cfg()).decode(errors="replace"),
        **{key: json.dumps(value) for key, value in more.items()},
    }


def described(metadata: Mapping[str, str], path: Path) -> tuple[Network, tuple[str, ...]]:
    """Return the network and the class names. Other metadata raises a KeyError, TypeError or ValueError."""
    if (version := int(metadata["anchorkit_format"])) > FORMAT_VERSION:
        raise AnchorkitError(f"this export has the newer format {version}", "Upgrade anchorkit.", path)
    network = Network.from_cfg(metadata["cfg"], path)
    names = tuple(map(str, json.loads(metadata["names"])))
    if len(names) != network.classes:
        raise ValueError("the names do not fit the network")
    return network, numbered_names(len(names)) if metadata.get("named") == "false" else names
