"""The ONNX export: its precision, its outputs, and the checks that it must pass."""

from dataclasses import replace

import numpy as np

from anchorkit.backends.onnx_edits import append_decode, append_nms, nms_rows, set_batch
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_int8 import int8_graph
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError, notices
from anchorkit.export.formats import Exported
from anchorkit.export.options import ExportOptions
from anchorkit.export.probe import probe_image, require_finite, require_same
from anchorkit.geometry import Floats, suppress
from anchorkit.inference.options import Selection
from anchorkit.inference.postprocess import from_decoded
from anchorkit.models.onnx_file import Export, describe
from anchorkit.network import Model, Network
from anchorkit.network.memory import VALUE_BYTES, peak_values

_PROBED_CANDIDATES = 200
_DEFAULTS = ExportOptions()


def encode_onnx(model: Model, options: ExportOptions = _DEFAULTS, name: str = "") -> Exported:
    """Return the checked file. A classifier's outputs are always raw."""
    if not model.network.heads and not options.nms:
        options = replace(options, raw=True)
    if options.int8:
        exported = _encode_int8(model, options)
    else:
        proto = _half_graph(model) if options.half else raw_graph(model)
        exported = Exported(_checked(proto, model, options))
    exported = exported._replace(activation_bytes=VALUE_BYTES[options.precision] * peak_values(model.network))
    if not options.nms:
        return exported._replace(outputs="raw" if options.raw else "boxes and scores")
    rows, grows = nms_rows(model.network, options.max_detections)
    note = f"The output is Nx{rows}x6: at most {rows} detections an image."
    if grows:
        note = f"The output is Nx{rows}x6, and has more rows when an image has more detections."
    return exported._replace(outputs="detections", note=note)


def _encode_int8(model: Model, options: ExportOptions) -> Exported:
    from anchorkit.export.int8 import quantise  # a float export needs no dataset and no evaluation

    return quantise(
        model,
        options,
        runnable=lambda ranges: Export(int8_graph(model, ranges), model.network, model.names, True, "int8"),
        encode=lambda ranges: _checked(int8_graph(model, ranges), model, options),
        float_bytes=len(_serialised(raw_graph(model), model, replace(options, int8=False))),
    )


def _half_graph(model: Model) -> ModelProto:
    """Return the raw graph in float16, provided that its outputs are close to those of float32."""
    with np.errstate(over="ignore"):
        proto = raw_graph(model, half=True)
    require_same(_run(proto, probe_image(model.network)), model, "float16")
    return proto


def _serialised(proto: ModelProto, model: Model, options: ExportOptions) -> bytes:
    """Give a raw graph its outputs and its metadata, in place, and return its bytes."""
    if not options.raw:
        append_decode(proto, model.network)
    if options.nms:
        append_nms(proto, model.network, options.threshold, options.iou, options.max_detections)
        selection = {name: getattr(options, name) for name in ("threshold", "iou", "max_detections")}
        describe(proto, model, "nms", options.precision, **selection)
    else:
        describe(proto, model, "raw" if options.raw else "decoded", options.precision)
    set_batch(proto, options.batch)
    return proto.SerializeToString()


def _checked(proto: ModelProto, model: Model, options: ExportOptions) -> bytes:
    """Return the bytes from `_serialised`, once they have passed ONNX's checker and been run."""
    from onnx.checker import check_model

    images = probe_image(model.network)
    if options.nms:
        _check_nms(proto, model.network, options, images)
        if model.network.heads[-1].nms_beta is not None:
            notices.warning("ONNX has no distance IoU, which the cfg asks for, so this NMS uses plain IoU.")
    data = _serialised(proto, model, options)
    check_model(data, full_check=True)
    require_finite(OnnxRunner(data)(images.repeat(options.batch or 1, axis=0)))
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


def _run(proto: ModelProto, images: Floats) -> list[Floats]:
    return OnnxRunner(proto.SerializeToString())(images)
