"""The check that an export computes what its model does."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from anchorkit.backends.onnx_graph import INPUT, Builder, Value, empty_graph
from anchorkit.backends.onnx_proto import declare
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats
from anchorkit.network import Model, Network
from anchorkit.network.layers import Convolution

_TOLERANCES = {"float32": 0.001, "float16": 0.02}  # of a head's largest value


def probe_image(network: Network) -> Floats:
    """Return 1×C×H×W blotches from 0 to 1. They are more like a photograph than noise is."""
    blotches = np.random.default_rng(0).random((network.channels, 12, 12), dtype=np.float32)
    return np.stack([cv2.resize(plane, network.resize.size) for plane in blotches])[None]


def require_finite(outputs: Sequence[Floats]) -> None:
    if not all(np.isfinite(output).all() for output in outputs):
        raise AnchorkitError("the model gives NaN or infinity", "Check that its weights fit its cfg.")


def require_same(outputs: Sequence[Floats], model: Model, precision: str) -> None:
    """Refuse raw outputs for `probe_image` that differ from those of the float model in ONNX Runtime."""
    expected = _in_onnxruntime(model, probe_image(model.network))
    require_finite(expected)
    tolerance = _TOLERANCES[precision]
    for found, plain in zip(outputs, expected, strict=True):
        if found.shape != plain.shape or not np.abs(found - plain).max() <= tolerance * np.abs(plain).max():
            raise AnchorkitError(
                f"in {precision} this model's outputs move by over {100 * tolerance:g}% of their peak",
                "Export it without --half." if precision == "float16" else "Export it to ONNX.",
            )


@dataclass(eq=False)
class _FedBuilder(Builder):
    """Makes the kernels inputs of the graph. Storing them would copy each several times, for one run."""

    kernels: dict[str, Floats] = field(default_factory=dict)

    def arrays(self, layer: Convolution) -> tuple[Value, Value]:
        folded, name = self.weights[layer.index].folded(), f"kernel_{layer.index}"
        self.kernels[name] = np.ascontiguousarray(folded.kernel, np.float32)
        self.graph.input.append(declare(name, folded.kernel.shape[1:]))
        self.graph.input[-1].type.tensor_type.shape.dim[0].dim_value = len(folded.kernel)
        return Value(self, name), self.constant(folded.bias)


def _in_onnxruntime(model: Model, images: Floats) -> list[Floats]:
    proto = empty_graph(model.network)
    builder = _FedBuilder(proto.graph, model.weights)
    builder.heads(model.network, model.network.run(builder, Value(builder, INPUT)))
    return OnnxRunner(proto.SerializeToString(), fixed=builder.kernels)(images)
