"""A YOLOX export, rewritten as a plain Darknet cfg with one anchor a head.

YOLOX predicts a box's centre as `cell + t`, and its size as `cell size × e^t`. So a head's one anchor is the
size of its cell, and a wide `scale_x_y` straightens the sigmoid that a `[yolo]` head puts on the centre.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from google.protobuf.message import DecodeError

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_proto import GraphProto, ModelProto, NodeProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.data.names import numbered_names
from anchorkit.errors import AnchorkitError
from anchorkit.files import read_bytes
from anchorkit.geometry import Anchors, Floats, Resize, Size
from anchorkit.models.architectures import CfgWriter
from anchorkit.network import Model, Network
from anchorkit.network.weights import MAX_WEIGHTS_BYTES, ConvWeights

# With this `scale_x_y`, a centre that is two cells from its own is placed within 0.003 of a cell.
SCALE_XY = 64
_FLOAT32 = 1  # ONNX's code for the type
_ACTIVATIONS = {("Mul", "Sigmoid"): "swish", ("Relu",): "relu", ("LeakyRelu",): "leaky"}
_TOLERANCE = 0.01
_REMEDY = "Give a file from YOLOX's tools/export_onnx.py, or one that `anchorkit export` wrote."


class _Prediction(NamedTuple):
    """One of the three output convolutions of a YOLOX head, and the layer that it reads."""

    source: int
    weights: ConvWeights


def import_yolox(path: Path) -> Model:
    """Read a YOLOX ONNX file as a model whose classes are numbered.

    Both are run on one picture, and a file whose outputs differ from the model's is refused.
    """
    content = read_bytes(path, MAX_WEIGHTS_BYTES)
    try:
        model = _Translation(ModelProto.FromString(content).graph).model()
    except (DecodeError, IndexError, KeyError, ValueError) as error:
        reason = f": {error}" if type(error) is ValueError else ""
        raise AnchorkitError(f"this is not a YOLOX model{reason}", _REMEDY, path) from error
    if not _agrees(model, OnnxRunner(content, file=path)):
        raise AnchorkitError("this graph computes something other than YOLOX does", _REMEDY, path)
    return model


class _Translation:
    """Walks a graph in order, and writes a layer for each of its nodes that Darknet has one for."""

    def __init__(self, graph: GraphProto) -> None:
        self._graph = graph
        self._arrays = {tensor.name: tensor for tensor in graph.initializer}
        self._readers: dict[str, set[str]] = defaultdict(set)
        for node in graph.node:
            for name in node.input:
                self._readers[name].add(node.op_type)
        self._cfg = CfgWriter(1)
        self._weights: dict[int, ConvWeights] = {}
        self._layers: dict[str, int] = {}  # the layer that gives each of the graph's tensors
        self._predictions: dict[str, _Prediction] = {}

    def model(self) -> Model:
        for node in self._graph.node:
            self._translate(node)
        *_, height, width = (axis.dim_value for axis in self._graph.input[0].type.tensor_type.shape.dim)
        if not (width and height):
            raise ValueError("its input size is not fixed")
        net = self._cfg.sections[0].updated(width=width, height=height, letter_box=1)
        network = Network([net, *self._cfg.sections[1:]])
        if not network.heads:
            raise ValueError("it has none of YOLOX's heads")
        cells = np.array([head.stride for head in network.heads])
        anchors = Anchors(cells, Resize(Size(width, height)), tuple((head,) for head in range(len(cells))))
        return Model(network.with_heads(anchors=anchors), self._weights, numbered_names(network.classes))

    def _translate(self, node: NodeProto) -> None:
        first, made = node.input[0] if node.input else "", node.output[0]
        if node.op_type == "Identity" and first in self._arrays:
            self._arrays[made] = self._arrays[first]
        elif node.op_type == "Conv":
            self._convolution(node)
        elif first in self._predictions and node.op_type == "Sigmoid":
            self._predictions[made] = self._predictions[first]
        elif first in self._predictions and node.op_type == "Concat":
            self._head(*(self._predictions[name] for name in node.input))
        elif (
            first in self._layers
        ):  # Other nodes slice the image or decode the boxes, which the check covers.
            self._layers[made] = self._layer(node, self._layers[first])

    def _layer(self, node: NodeProto, source: int) -> int:
        match node.op_type:
            case "Sigmoid" | "Mul" | "Relu" | "LeakyRelu" | "Identity" | "Shape":
                return source  # The convolution before has the activation.
            case "Concat":
                return self._cfg.route(*(self._layers[name] for name in node.input))
            case "Add":
                return self._after(
                    source, "shortcut", **{"from": self._layers[node.input[1]]}, activation="linear"
                )
            case "MaxPool":
                return self._after(source, "maxpool", size=_attribute(node, "kernel_shape"), stride=1)
            case "Resize" | "Upsample":
                return self._after(source, "upsample", stride=2)
        raise ValueError(f"it has a node of the type {node.op_type}")

    def _convolution(self, node: NodeProto) -> None:
        source, made = node.input[0], node.output[0]
        kernel, bias = map(self._array, node.input[1:])
        activation = _ACTIVATIONS.get(tuple(sorted(self._readers[made])))
        if activation is None:
            self._predictions[made] = _Prediction(self._layers[source], ConvWeights(kernel, bias))
            return
        if self._layers:
            shape = {"size": kernel.shape[-1], "stride": _attribute(node, "strides"), "pad": 1}
            if (groups := _attribute(node, "group")) > 1:
                shape["groups"] = groups
            layer = self._after(
                self._layers[source], "convolutional", filters=len(kernel), **shape, activation=activation
            )
        else:
            kernel = _stem_kernel(kernel)
            layer = self._cfg.add(
                "convolutional", filters=len(kernel), size=6, stride=2, padding=2, activation=activation
            )
        self._layers[made] = layer
        self._weights[layer] = ConvWeights(kernel, bias)

    def _head(self, box: _Prediction, objectness: _Prediction, classes: _Prediction) -> None:
        """Join the head's two branches under one output convolution, whose kernel is block-diagonal."""
        located = np.vstack([box.weights.kernel, objectness.weights.kernel])
        classified = classes.weights.kernel
        kernel = np.zeros((5 + len(classified), located.shape[1] + classified.shape[1], 1, 1), np.float32)
        kernel[:5, : located.shape[1]] = located
        kernel[5:, located.shape[1] :] = classified
        bias = np.concatenate([part.weights.bias for part in (box, objectness, classes)])
        # Near its middle, s·σ(u) − (s − 1)/2 is 1/2 + s·u/4.
        kernel[:2] *= 4 / SCALE_XY
        bias[:2] = (bias[:2] - 0.5) * 4 / SCALE_XY
        self._cfg.route(box.source, classes.source)
        head = self._cfg.yolo(len(classified), "1,1", [0], scale_x_y=SCALE_XY)
        self._weights[head - 1] = ConvWeights(kernel, bias)

    def _after(self, source: int, name: str, **options: object) -> int:
        """Add a layer that reads `source`, through a route unless that is the last layer."""
        if source != len(self._cfg.sections) - 2:
            self._cfg.route(source)
        return self._cfg.add(name, **options)

    def _array(self, name: str) -> Floats:
        tensor = self._arrays[name]
        if tensor.data_type != _FLOAT32:
            raise ValueError("its weights are not float32")
        values = (
            np.frombuffer(tensor.raw_data, "<f4") if tensor.raw_data else np.array(tensor.float_data, "f4")
        )
        return values.reshape(tensor.dims)


def _attribute(node: NodeProto, name: str) -> int:
    """Return a whole number, or the first of a list of them. ONNX's default for those that we read is 1."""
    return next((one.ints[0] if one.ints else one.i for one in node.attribute if one.name == name), 1)


def _stem_kernel(kernel: Floats) -> Floats:
    """Fold YOLOX's Focus layer, and its BGR from 0 to 255, into a 6×6 kernel for RGB from 0 to 1.

    Focus stacks the pixels of each 2×2 block as channels, column by column, before a 3×3 convolution.
    """
    if kernel.shape[1:] != (12, 3, 3):
        raise ValueError("it does not start with a Focus layer")
    parts = kernel.reshape(len(kernel), 2, 2, 3, 3, 3)  # filter, column, row, colour, y, x
    return 255 * parts.transpose(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6)[:, ::-1]


def _agrees(model: Model, original: OnnxRunner) -> bool:
    """Compare with the original's output, which is raw or, with `decode_in_inference`, in pixels."""
    blotches = np.random.default_rng(0).random((12, 12, 3), dtype=np.float32)
    rgb = cv2.resize(blotches, model.resize.size).transpose(2, 0, 1)[None].astype(np.float32, order="C")
    outputs = OnnxRunner(raw_graph(model).SerializeToString())(rgb)
    raw, decoded = [], []
    for head, tensor in zip(model.network.heads, outputs, strict=True):
        slots = tensor[0].reshape(5 + head.classes, -1).T
        offsets, sides = slots[:, :2] * SCALE_XY / 4 + 0.5, slots[:, 2:4]
        scores = (1 + np.tanh(slots[:, 4:] / 2)) / 2
        cells = np.indices(head.grid[::-1].tolist()).reshape(2, -1).T[:, ::-1]
        raw.append(np.hstack([offsets, sides, scores]))
        decoded.append(np.hstack([(cells + offsets) * head.stride, np.exp(sides) * head.stride, scores]))
    theirs = original(255 * rgb[:, ::-1])[0][0]
    return any(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE)
        for ours in (np.vstack(raw), np.vstack(decoded))
    )
