"""A network as NCNN's two files: the text of its layers, and their weights."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from anchorkit.backends.onnx_graph import INPUT
from anchorkit.backends.streamline import streamlined
from anchorkit.backends.trace import Step, trace
from anchorkit.network import Model
from anchorkit.network.layers import Convolution, Shape

MAGIC = "7767517"
_FLOAT32_TAG = bytes(4)
_FLOAT16_TAG = (0x01306B47).to_bytes(4, "little")
_ARRAY = -23300  # An array's key is this, less its number.

# A layer's parameters by their numbers, which are in NCNN's docs/developer-guide/operators.md.
type Parameters = Mapping[int, int | float | tuple[int | float, ...]]

_FUSED: dict[str, Parameters] = {
    "linear": {},
    "relu": {9: 1},
    "leaky": {9: 2, 10: (0.1,)},
    "relie": {9: 2, 10: (0.01,)},
    "relu6": {9: 3, 10: (0.0, 6.0)},
    "logistic": {9: 4},
    "mish": {9: 5},
}
_WITHOUT_PARAMETERS = {"sigmoid": "Sigmoid", "tanh": "TanH", "mish": "Mish", "swish": "Swish"}


def ncnn_files(model: Model, *, half: bool = False) -> tuple[str, bytes]:
    """Return the `.param` text and the `.bin` content, from `images` to `head0`, `head1`, …"""
    steps, outputs = trace(streamlined(model), "NCNN", _FUSED)
    names = {step: f"{step.kind}{number}" for number, step in enumerate(steps)}
    names |= {steps[0]: INPUT} | {step: f"head{number}" for number, step in enumerate(outputs)}
    # A blob may have one reader only, so each further reader gets a copy from a Split.
    readers = Counter(source for step in steps for source in step.inputs)
    unread: dict[Step, list[str]] = {}
    lines = []
    blobs = 0
    for step in steps:
        name = names[step]
        inputs = [unread[source].pop() for source in step.inputs]
        layers = list(_layers(step))
        for place, (kind, parameters) in enumerate(layers, 1):
            output = name if place == len(layers) else f"{name}_part{place}"
            lines.append(_line(kind, output, inputs, [output], parameters))
            inputs = [output]
        unread[step] = [name]
        if readers[step] > 1:
            unread[step] = [f"{name}_copy{number}" for number in range(readers[step])]
            lines.append(_line("Split", f"{name}_split", [name], unread[step], {}))
            blobs += readers[step]
        blobs += len(layers)
    weights = b"".join(part for step in steps if step.kind == "convolve" for part in _stored(step, half))
    return "\n".join([MAGIC, f"{len(lines)} {blobs}", *lines, ""]), weights


def _layers(step: Step) -> Iterator[tuple[str, Parameters]]:
    """Yield the chain of NCNN's layers that does one step."""
    given = step.options
    match step.kind:
        case "input":
            yield "Input", _sides(step.shape)
        case "convolve":
            yield _convolution(step)
        case "max_pool":
            padding = {3: given["before"], 13: given["before"], 14: given["after"], 15: given["after"], 5: 1}
            yield "Pooling", {0: 0, 1: given["size"], 2: given["stride"], **padding}
        case "mean_pool":
            yield "Pooling", {0: 1, 4: 1}
            yield "Reshape", _sides(step.shape)
        case "upsample":
            yield "Interp", {0: 1, 1: float(given["stride"]), 2: float(given["stride"])}
        case "reorg":
            yield "Reshape", _sides(given["view"])
            yield "Reorg", {0: given["stride"], 1: 1}
            yield "Reshape", _sides(step.shape)
        case "add":
            yield "BinaryOp", {0: 0}
        case "multiply":
            yield "BinaryOp", {0: 2}
        case "scale":
            yield "BinaryOp", {0: 2, 1: 1, 2: float(given["factor"])}
        case "at_most":
            yield "BinaryOp", {0: 5, 1: 1, 2: float(given["limit"])}
        case "rectify":
            yield "ReLU", {0: float(given["slope"])}
        case "concat":
            yield "Concat", {0: 0}
        case "slice":
            yield "Crop", {9: (given["start"],), 10: (given["start"] + step.shape.channels,), 11: (0,)}
        case "softmax":
            yield "Softmax", {0: 0, 1: 1}
        case kind:
            yield _WITHOUT_PARAMETERS[kind], {}


def _convolution(step: Step) -> tuple[str, Parameters]:
    layer = cast(Convolution, step.layer)
    geometry = {0: step.shape.channels, 1: layer.size, 2: layer.dilation, 3: layer.stride, 4: layer.padding}
    parameters = {
        **geometry,
        5: 1,
        6: step.options["weights"].kernel.size,
        **_FUSED[step.options["activation"]],
    }
    if layer.groups == 1:
        return "Convolution", parameters
    return "ConvolutionDepthWise", {**parameters, 7: layer.groups}


def _sides(shape: Shape) -> Parameters:
    return {0: shape.width, 1: shape.height, 2: shape.channels}


def _line(kind: str, name: str, inputs: list[str], outputs: list[str], parameters: Parameters) -> str:
    def number(value: float) -> str:
        return f"{value:e}" if isinstance(value, float) else str(value)

    pairs = [
        f"{_ARRAY - key}={','.join(map(number, (len(value), *value)))}"
        if isinstance(value, tuple)
        else f"{key}={number(value)}"
        for key, value in parameters.items()
    ]
    return " ".join([kind, name, str(len(inputs)), str(len(outputs)), *inputs, *outputs, *pairs])


def _stored(step: Step, half: bool) -> list[bytes | memoryview]:
    """A kernel has a tag for its type, and is padded to four bytes. A bias is always float32."""
    weights = step.options["weights"]
    with np.errstate(over="ignore"):  # The check of the outputs refuses such a model.
        kernel = np.ascontiguousarray(weights.kernel, "<f2" if half else "<f4")
    tag = _FLOAT16_TAG if half else _FLOAT32_TAG
    return [tag, kernel.data, bytes(-kernel.nbytes % 4), weights.bias.astype("<f4").tobytes()]
