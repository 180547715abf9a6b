"""Building an export stage by stage, and checking each stage against the plain network."""

from typing import NamedTuple

import cv2
import numpy as np

from anchorkit.backends.onnx_edits import append_decode, append_nms, set_batch
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Floats, suppress
from anchorkit.inference.options import Selection
from anchorkit.inference.postprocess import from_decoded
from anchorkit.models.onnx_file import describe
from anchorkit.network import Model, Network

MAX_BATCH = 256
_HALF_TOLERANCE = 0.02  # of a head's largest value
_PROBED_CANDIDATES = 200


class Form(NamedTuple):
    """What an export outputs: each head's `raw` tensor, the detections after `nms`, or else boxes and scores.

    `batch` fixes the number of images.
    """

    raw: bool
    nms: Selection | None
    batch: int | None


def half_graph(model: Model) -> ModelProto:
    """The raw graph in float16, provided that it gives what float32 does."""
    with np.errstate(over="ignore"):
        proto = raw_graph(model, half=True)
    images = _probe(model.network)
    for half, plain in zip(_run(proto, images), _run(raw_graph(model), images), strict=True):
        if not np.abs(half - plain).max() <= _HALF_TOLERANCE * np.abs(plain).max():
            raise AnchorkitError(
                f"in float16 this model's outputs move by over {_HALF_TOLERANCE:.0%} of their peak",
                "Export it without --half.",
            )
    return proto


def assemble(proto: ModelProto, model: Model, precision: str, form: Form) -> bytes:
    """The bytes of an export. The raw graph `proto` is changed in place."""
    if not form.raw:
        append_decode(proto, model.network)
    if nms := form.nms:
        append_nms(proto, model.network, nms.threshold, nms.iou, nms.max_detections)
        describe(proto, model, "nms", precision, **vars(nms))
    else:
        describe(proto, model, "raw" if form.raw else "decoded", precision)
    set_batch(proto, form.batch)
    return proto.SerializeToString()


def finish(proto: ModelProto, model: Model, precision: str, form: Form) -> bytes:
    """The bytes from `assemble`, once they have passed ONNX's checker and been run."""
    from onnx.checker import check_model

    images = _probe(model.network)
    if form.nms:
        _check_nms(proto, model.network, form.nms, images)
        if model.network.heads[-1].nms_beta is not None:
            notices.warning("ONNX has no distance IoU, which the cfg asks for, so this NMS uses plain IoU.")
    data = assemble(proto, model, precision, form)
    check_model(data, full_check=True)
    outputs = OnnxRunner(data)(images.repeat(form.batch or 1, axis=0))
    if not all(np.isfinite(output).all() for output in outputs):
        raise AnchorkitError("the model gives NaN or infinity", "Check that its weights fit its cfg.")
    return data


def _check_nms(raw: ModelProto, network: Network, nms: Selection, images: Floats) -> None:
    """Compare with our own NMS of the plain outputs, at a threshold that the probe's boxes can pass."""
    trial = ModelProto()
    trial.CopyFrom(raw)
    append_decode(trial, network)
    boxes, scores = (output[0] for output in _run(trial, images))
    levels = np.unique(scores)
    threshold = float(levels[max(0, len(levels) - _PROBED_CANDIDATES)])
    found = from_decoded(boxes, scores, threshold)
    kept = suppress(*found, iou=nms.iou, limit=nms.max_detections or len(found.scores))
    append_nms(trial, network, threshold, nms.iou, nms.max_detections)
    rows = _run(trial, images)[0][0]
    rows = rows[rows[:, 4] > 0]
    expected = np.column_stack([found.xyxy, found.scores, found.class_ids])[kept]
    # Each column is sorted apart, since equal scores may come in any order.
    if rows.shape != expected.shape or not np.allclose(np.sort(rows, 0), np.sort(expected, 0), 1e-3, 1e-3):
        raise AnchorkitError("the NMS in the graph differs from anchorkit's", "Export it without --nms.")


def _probe(network: Network) -> Floats:
    """One picture of coloured blotches, which stirs a network more as a photograph does than noise would."""
    blotches = np.random.default_rng(0).random((network.channels, 12, 12), dtype=np.float32)
    return np.stack([cv2.resize(plane, network.resize.size) for plane in blotches])[None]


def _run(proto: ModelProto, images: Floats) -> list[Floats]:
    return OnnxRunner(proto.SerializeToString())(images)
