"""Writing a model as ONNX, and its constants as a C header."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import SizeLike
from anchorkit.inference.c_header import c_header
from anchorkit.inference.exporting import MAX_BATCH, finish, half_graph
from anchorkit.inference.selection import Selection
from anchorkit.network import Model, load_model

if TYPE_CHECKING:
    from anchorkit.data import DataLike
    from anchorkit.workflows.quantise import Quantisation


def export_onnx(
    model: PathLike | Model,
    out: PathLike,
    *,
    raw: bool = False,
    nms: bool = False,
    half: bool = False,
    int8: bool = False,
    calibrate: "DataLike | None" = None,
    budget: float | None = None,
    report: "Callable[[Quantisation], None] | None" = None,
    batch: int | None = None,
    threshold: float = Selection.threshold,
    iou: float = Selection.iou,
    max_detections: int | None = Selection.max_detections,
    size: SizeLike | None = None,
    resize: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a checked ONNX file. Its outputs are `boxes` and `scores`, unless `raw` or `nms` is asked for.

    A classifier's output is always raw. The batch size is free unless `batch` fixes it. `report` is told
    what `int8` has cost and gained.
    """
    path, selection = Path(out), Selection(threshold, iou, max_detections)
    check_output(path, ".onnx", overwrite)
    if raw and nms:
        raise AnchorkitError("raw outputs have no boxes to suppress", "Give --raw or --nms.")
    if selection != Selection() and not nms:
        raise AnchorkitError("--threshold, --iou and --max-detections are for NMS", "Add --nms.")
    selection = Selection(threshold, iou, max_detections or 300)
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise AnchorkitError(f"batch is {batch}", f"Give from 1 to {MAX_BATCH}.")
    if int8 != (calibrate is not None) or (int8 and half) or (budget is not None and not int8):
        raise AnchorkitError(
            "--int8 needs --calibrate DATA, may have --budget, and excludes --half", "Give those."
        )
    loaded = _sized(model, size, resize)
    if calibrate is None:
        proto, precision = (half_graph(loaded), "float16") if half else (raw_graph(loaded), "float32")
        outcome = None
    else:
        from anchorkit.workflows.quantise import quantise

        (proto, outcome), precision = quantise(loaded, calibrate, budget), "int8"
    raw = raw or not (loaded.network.heads or nms)
    write_file(path, finish(proto, loaded, precision, raw=raw, nms=selection if nms else None, batch=batch))
    if outcome and report:
        report(outcome)
    return path


def export_header(
    model: PathLike | Model,
    out: PathLike,
    *,
    size: SizeLike | None = None,
    resize: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the input size, class names, grids and anchors as a C header."""
    path = Path(out)
    check_output(path, ".h", overwrite)
    loaded = _sized(model, size, resize)
    write_file(path, c_header(loaded.network, loaded.names, path.stem))
    return path


def _sized(model: PathLike | Model, size: SizeLike | None, resize: str | None) -> Model:
    loaded = model if isinstance(model, Model) else load_model(model)
    return loaded.with_resize(loaded.resize.override(size, resize))
