"""A graph as a `.tflite` file, by the schema that LiteRT's own package has."""

import struct
from typing import Any

import numpy as np

from anchorkit.backends.extras import import_extra
from anchorkit.backends.litert.graph import Graph, Operator, Tensor
from anchorkit.backends.onnx_graph import INPUT

_METADATA = "anchorkit"
_SIGNATURE = "serving_default"
_SCHEMA_VERSION = 3
_ALIGNMENT = 16  # of a constant's data, which runtimes read where it lies

# Each operator's table of options, and its version for float32 and for INT8.
_OPERATORS = {
    "ADD": ("AddOptions", 1, 2),
    "CONCATENATION": ("ConcatenationOptions", 1, 2),
    "CONV_2D": ("Conv2DOptions", 1, 3),
    "DEPTHWISE_CONV_2D": ("DepthwiseConv2DOptions", 2, 3),
    "DEQUANTIZE": (None, 3, 3),
    "DIV": ("DivOptions", 1, 2),
    "GATHER": ("GatherOptions", 1, 2),
    "LEAKY_RELU": ("LeakyReluOptions", 1, 2),
    "LOGISTIC": (None, 1, 2),
    "MAX_POOL_2D": ("Pool2DOptions", 1, 2),
    "MEAN": ("ReducerOptions", 1, 2),
    "MINIMUM": (None, 1, 2),
    "MUL": ("MulOptions", 1, 3),
    "PAD": (None, 1, 2),
    "PADV2": (None, 1, 2),
    "QUANTIZE": (None, 1, 1),
    "REDUCE_MAX": ("ReducerOptions", 1, 2),
    "REDUCE_MIN": ("ReducerOptions", 1, 2),
    "RELU": (None, 1, 2),
    "RESHAPE": (None, 1, 1),
    "RESIZE_NEAREST_NEIGHBOR": ("ResizeNearestNeighborOptions", 1, 2),
    "SLICE": (None, 1, 2),
    "SOFTMAX": ("SoftmaxOptions", 1, 2),
    "SPACE_TO_DEPTH": ("SpaceToDepthOptions", 1, 2),
    "SUB": ("SubOptions", 1, 2),
    "TANH": (None, 1, 2),
}
_GROUPED_CONV_VERSION = 6


def serialised(graph: Graph, metadata: bytes = b"") -> bytes:
    """Return the file, whose input is `images` and whose outputs are `head0`, `head1`, …"""
    schema = _schema()
    tensors = [graph.input, *(tensor for one in graph.operators for tensor in (*one.inputs, one.output))]
    numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys(tensors))}
    outputs = {f"head{number}": tensor for number, tensor in enumerate(graph.outputs)}
    names = {tensor: name for name, tensor in outputs.items()} | {graph.input: INPUT}
    codes = {code: number for number, code in enumerate(dict.fromkeys(map(_code, graph.operators)))}
    constants = [tensor for tensor in numbers if tensor.data is not None]
    buffers = {tensor: number for number, tensor in enumerate(constants, 1)}  # Buffer 0 is always empty.
    arrays = [*(np.asarray(tensor.data) for tensor in constants), np.frombuffer(metadata, np.uint8)]
    zeros: dict[tuple[int, int], int] = {}

    subgraph = schema.SubGraphT(
        tensors=[
            schema.TensorT(
                shape=list(tensor.shape),
                type=getattr(schema.TensorType, np.dtype(tensor.dtype).name.upper()),
                buffer=buffers.get(tensor, 0),
                name=names.get(tensor, ""),
                quantization=tensor.grid and _Quantisation(tensor, zeros),
            )
            for tensor in numbers
        ],
        inputs=[numbers[graph.input]],
        outputs=[numbers[tensor] for tensor in graph.outputs],
        operators=[_operator(one, codes[_code(one)], numbers) for one in graph.operators],
        name="main",
    )
    signature = schema.SignatureDefT(
        inputs=[schema.TensorMapT(INPUT, numbers[graph.input])],
        outputs=[schema.TensorMapT(name, numbers[tensor]) for name, tensor in outputs.items()],
        signatureKey=_SIGNATURE,
    )
    model = schema.ModelT(
        version=_SCHEMA_VERSION,
        operatorCodes=[
            schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code, version=version)
            for code, version in codes
        ],
        subgraphs=[subgraph],
        description="anchorkit",
        buffers=[schema.BufferT(), *map(_Buffer, arrays)],
        metadata=[schema.MetadataT(_METADATA, len(arrays))],
        signatureDefs=[signature],
    )
    builder = import_extra("flatbuffers", "litert").Builder(sum(one.nbytes for one in arrays) + 2**20)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(memoryview(builder.Bytes)[builder.Head() :])


def stored_metadata(content: bytes) -> bytes:
    """Return the metadata that `serialised` was given. Any other file raises a ValueError."""
    try:
        model = _schema().Model.GetRootAs(content)
        for entry in map(model.Metadata, range(min(model.MetadataLength(), 64))):
            if entry.Name() == _METADATA.encode():
                return bytes(model.Buffers(entry.Buffer()).DataAsNumpy().tobytes())
    except (struct.error, AttributeError, IndexError, TypeError) as error:
        raise ValueError("the file is damaged") from error
    raise ValueError("the file has no metadata of ours")


def _schema() -> Any:
    return import_extra("ai_edge_litert.schema_py_generated", "litert")


def _code(operator: Operator) -> tuple[int, int]:
    """Return an operator's number in the schema, and the version that it needs."""
    _, in_float, in_int8 = _OPERATORS[operator.kind]
    version = in_int8 if operator.output.grid else in_float
    if operator.kind == "CONV_2D" and operator.inputs[0].shape[3] != operator.inputs[1].shape[3]:
        version = _GROUPED_CONV_VERSION
    return getattr(_schema().BuiltinOperator, operator.kind), version


def _operator(operator: Operator, code: int, numbers: dict[Tensor, int]) -> Any:
    schema = _schema()
    table = _OPERATORS[operator.kind][0]
    return schema.OperatorT(
        opcodeIndex=code,
        inputs=[numbers[tensor] for tensor in operator.inputs],
        outputs=[numbers[operator.output]],
        builtinOptionsType=getattr(schema.BuiltinOptions, table or "NONE"),
        builtinOptions=table and getattr(schema, f"{table}T")(**operator.options),
    )


class _Buffer:
    """The schema's `BufferT`, with its data aligned."""

    def __init__(self, data: np.ndarray[Any, Any]) -> None:
        self._data = data

    def Pack(self, builder: Any) -> Any:  # noqa: N802 - the schema's name
        builder.Prep(_ALIGNMENT, self._data.nbytes)
        vector = builder.CreateByteVector(self._data.tobytes())
        schema = _schema()
        schema.BufferStart(builder)
        schema.BufferAddData(builder, vector)
        return schema.BufferEnd(builder)


class _Quantisation:
    """The schema's `QuantizationParametersT`. Equal lists of zero points are stored once, in `zeros`.

    Those take eight bytes a filter, twice over, which would be a fifth of a small model's file.
    """

    def __init__(self, tensor: Tensor, zeros: dict[tuple[int, int], int]) -> None:
        assert tensor.grid is not None
        self._grid = tensor.grid
        self._zeros = zeros

    def Pack(self, builder: Any) -> Any:  # noqa: N802 - the schema's name
        steps, zero, axis = self._grid
        if (key := (len(steps), zero)) not in self._zeros:
            self._zeros[key] = builder.CreateNumpyVector(np.full(len(steps), zero, np.int64))
        scales = builder.CreateNumpyVector(steps.astype(np.float32))
        schema = _schema()
        schema.QuantizationParametersStart(builder)
        schema.QuantizationParametersAddScale(builder, scales)
        schema.QuantizationParametersAddZeroPoint(builder, self._zeros[key])
        schema.QuantizationParametersAddQuantizedDimension(builder, axis)
        return schema.QuantizationParametersEnd(builder)
