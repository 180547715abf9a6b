"""ONNX's messages, without the rest of its package, whose import takes longer than a whole `detect`."""

import runpy
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto
else:
    _messages = runpy.run_path(str(Path(find_spec("onnx").origin).with_name("onnx_ml_pb2.py")))
    GraphProto, ModelProto, NodeProto, ValueInfoProto = (
        _messages[f"{name}Proto"] for name in ("Graph", "Model", "Node", "ValueInfo")
    )

__all__ = ["GraphProto", "ModelProto", "NodeProto", "add_tensor", "declare", "make_node", "type_code"]

_TYPE_CODES = {"f4": 1, "u1": 2, "i1": 3, "i4": 6, "i8": 7, "f2": 10}
_ATTRIBUTE_FIELDS = {float: ("f", "FLOAT"), int: ("i", "INT"), bytes: ("s", "STRING"), list: ("ints", "INTS")}


def type_code(dtype: DTypeLike) -> int:
    return _TYPE_CODES[np.dtype(dtype).str[1:]]


def make_node(kind: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any) -> NodeProto:
    node = NodeProto(op_type=kind, name=f"{outputs[0]}_node", input=inputs, output=outputs)
    for name, value in attributes.items():
        field, label = _ATTRIBUTE_FIELDS[type(value)]
        node.attribute.add(name=name, type=label, **{field: value})
    return node


def add_tensor(graph: GraphProto, name: str, values: NDArray[Any]) -> None:
    graph.initializer.add(
        name=name, dims=values.shape, data_type=type_code(values.dtype), raw_data=values.tobytes()
    )


def declare(name: str, shape: Sequence[int | str], dtype: DTypeLike = np.float32) -> ValueInfoProto:
    """Declare an input or output. `shape` leaves out the batch axis, which is free like any named axis."""
    value = ValueInfoProto(name=name)
    value.type.tensor_type.elem_type = type_code(dtype)
    axes = value.type.tensor_type.shape.dim
    axes.add(dim_param="N")
    for side in shape:
        if isinstance(side, str):
            axes.add(dim_param=side)
        else:
            axes.add(dim_value=side)
    return value
