"""An exported model: the graph, with everything needed to use it in its metadata."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from anchorkit.backends.onnx_graph import append_decode, build_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError
from anchorkit.files import read_bytes
from anchorkit.network import Model, Network
from anchorkit.network.weights import MAX_WEIGHTS_BYTES

FORMAT_VERSION = 1


class Export(NamedTuple):
    """`graph` is serialised, and gives boxes and scores even if the file was raw."""

    graph: bytes
    network: Network
    names: tuple[str, ...]


def serialise(model: Model, *, raw: bool) -> bytes:
    """The bytes of an export, which has passed ONNX's checker and been run."""
    network = model.network
    proto = build_onnx(model, raw=raw)
    metadata = {
        "anchorkit_format": str(FORMAT_VERSION),
        "outputs": "raw" if raw else "decoded",
        "names": json.dumps(model.names),
        "resize": network.resize.mode,
        "anchors": json.dumps([head.anchors.round(4).tolist() for head in network.heads]),
        "strides": json.dumps([head.stride.tolist() for head in network.heads]),
        "cfg": network.to_cfg(),
    }
    onnx.helper.set_model_props(proto, metadata)
    data = proto.SerializeToString()
    onnx.checker.check_model(data, full_check=True)
    width, height = network.resize.size
    noise = np.random.default_rng(0).random((1, network.channels, height, width), dtype=np.float32)
    if not all(np.isfinite(output).all() for output in OnnxRunner(data)(noise)):
        raise AnchorkitError("the model gives NaN or infinity", "Check that its weights fit its cfg.")
    return data


def read_export(path: Path) -> Export:
    data = read_bytes(path, MAX_WEIGHTS_BYTES)
    try:
        proto = onnx.load_model_from_string(data)
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        version = int(metadata["anchorkit_format"])
        if version > FORMAT_VERSION:
            raise AnchorkitError(f"this export has the newer format {version}", "Upgrade anchorkit.", path)
        network = Network.from_cfg(metadata["cfg"], path)
        names = tuple(map(str, json.loads(metadata["names"])))
        raw = metadata["outputs"] == "raw"
    except (DecodeError, KeyError, TypeError, ValueError) as error:
        raise AnchorkitError(
            "this is not a whole ONNX file from anchorkit", "Make one with `anchorkit export`.", path
        ) from error
    if raw:
        append_decode(proto, network)
        data = proto.SerializeToString()
    return Export(data, network, names)
