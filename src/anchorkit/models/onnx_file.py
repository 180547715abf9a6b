"""An exported model: the graph, with everything needed to use it in its metadata."""

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from anchorkit.backends.onnx_edits import remove_nms
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.errors import AnchorkitError
from anchorkit.files import read_bytes
from anchorkit.models.metadata import described, metadata_of
from anchorkit.network import Model, Network
from anchorkit.network.weights import MAX_WEIGHTS_BYTES


class Export(NamedTuple):
    """`proto` gives each head's tensor if `raw`, and else boxes and scores, even if the file had NMS."""

    proto: ModelProto
    network: Network
    names: tuple[str, ...]
    raw: bool
    precision: str


def describe(proto: ModelProto, model: Model, outputs: str, precision: str, **more: object) -> None:
    """Set an export's metadata."""
    for key, text in metadata_of(model, outputs, precision, **more).items():
        proto.metadata_props.add(key=key, value=text)


def is_foreign(path: Path) -> bool:
    """Whether this is a whole ONNX file that another program wrote: it has none of our metadata."""
    try:
        proto = ModelProto.FromString(read_bytes(path, MAX_WEIGHTS_BYTES))
    except DecodeError:
        return False
    return bool(proto.graph.node) and all(entry.key != "anchorkit_format" for entry in proto.metadata_props)


def read_export(path: Path) -> Export:
    data = read_bytes(path, MAX_WEIGHTS_BYTES)
    try:
        proto = ModelProto.FromString(data)
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        network, names = described(metadata, path)
        if metadata["outputs"] == "nms":
            remove_nms(proto, network)
        input_ranks = [len(one.type.tensor_type.shape.dim) for one in proto.graph.input]
        if input_ranks != [4]:
            raise ValueError("the metadata does not describe this graph")
    except (DecodeError, KeyError, StopIteration, TypeError, ValueError) as error:
        remedy = "Make one with `anchorkit export`."
        raise AnchorkitError("this is not a whole ONNX file from anchorkit", remedy, path) from error
    return Export(proto, network, names, metadata["outputs"] == "raw", metadata.get("precision", "float32"))
