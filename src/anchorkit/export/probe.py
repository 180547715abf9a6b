"""The check that an export computes what its model does."""

from collections.abc import Sequence

import cv2
import numpy as np

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats
from anchorkit.network import Model, Network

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
    expected = OnnxRunner(raw_graph(model).SerializeToString())(probe_image(model.network))
    require_finite(expected)
    tolerance = _TOLERANCES[precision]
    for found, plain in zip(outputs, expected, strict=True):
        if found.shape != plain.shape or not np.abs(found - plain).max() <= tolerance * np.abs(plain).max():
            raise AnchorkitError(
                f"in {precision} this model's outputs move by over {100 * tolerance:g}% of their peak",
                "Export it without --half." if precision == "float16" else "Export it to ONNX.",
            )
