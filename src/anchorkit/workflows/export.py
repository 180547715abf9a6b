"""Writing a model as ONNX, and its constants as a C header."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.claims import job
from anchorkit.errors import AnchorkitError, notices
from anchorkit.export.c_header import c_header
from anchorkit.export.onnx import MAX_BATCH, Form, finish, half_graph
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import SizeLike
from anchorkit.inference.options import Selection
from anchorkit.models import resolve_model
from anchorkit.network import Model

if TYPE_CHECKING:
    from anchorkit.data import DataLike
    from anchorkit.export.int8 import Quantisation


@job()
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
    """Write a checked ONNX file, and return its path.

    The outputs are `boxes` and `scores`, unless `raw` or `nms` is asked for. A classifier's are always raw.

    Args:
        model: A run folder, a cfg or a loaded `Model`.
        out: The `.onnx` file to write.
        raw: Output the tensor that enters each head.
        nms: Output N×K×6 final detections, with NMS in the graph.
        half: Store and compute the layers in float16.
        int8: Use 8 bits in the layers that can bear it. A notice says so if that gains little.
        calibrate: For `int8`, a dataset or a folder of images.
        budget: The most that `int8` may lose of AP50, and of AP. The default is 0.01, or 0.1 when the
            float model's own detections stand in for labels.
        report: Called with what `int8` has cost and gained.
        batch: Fixes the number of images, which is otherwise free.
        threshold: For `nms`, the score that a detection must exceed.
        iou: For `nms`, the overlap over which the worse of two boxes of a class is dropped.
        max_detections: For `nms`, fixes K. Otherwise K is 300, and grows when an image has more detections.
        size: Replaces the model's input size.
        resize: Replaces the model's way of fitting an image: `stretch` or `letterbox`.
        overwrite: Replace `out` if it exists.
    """
    path = Path(out)
    selection = Selection(threshold, iou, max_detections)
    check_output(path, ".onnx", overwrite)
    if raw and nms:
        raise AnchorkitError("raw outputs have no boxes to suppress", "Give --raw or --nms.")
    if selection != Selection() and not nms:
        raise AnchorkitError("--threshold, --iou and --max-detections are for NMS", "Add --nms.")
    if batch is not None and not 1 <= batch <= MAX_BATCH:
        raise AnchorkitError(f"batch is {batch}", f"Give from 1 to {MAX_BATCH}.")
    if int8 != (calibrate is not None) or (int8 and half) or (budget is not None and not int8):
        raise AnchorkitError(
            "--int8 needs --calibrate DATA, may have --budget, and excludes --half", "Give those."
        )
    loaded = _sized(model, size, resize)
    form = Form(raw or not (loaded.network.heads or nms), selection if nms else None, batch)
    if calibrate is None:
        proto = half_graph(loaded) if half else raw_graph(loaded)
        write_file(path, finish(proto, loaded, "float16" if half else "float32", form))
        return path

    from anchorkit.export.int8 import quantise

    content, outcome = quantise(loaded, calibrate, budget, form)
    write_file(path, content)
    for shortfall in outcome.shortfalls:
        notices.warning(shortfall)
    if report:
        report(outcome)
    return path


@job()
def export_header(
    model: PathLike | Model,
    out: PathLike,
    *,
    size: SizeLike | None = None,
    resize: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the input size, class names, grids and anchors as a C header, and return its path.

    Args:
        model: A run folder, a cfg or a loaded `Model`.
        out: The `.h` file to write. The constants' names start with its stem.
        size: Replaces the model's input size.
        resize: Replaces the model's way of fitting an image: `stretch` or `letterbox`.
        overwrite: Replace `out` if it exists.
    """
    path = Path(out)
    check_output(path, ".h", overwrite)
    loaded = _sized(model, size, resize)
    write_file(path, c_header(loaded.network, loaded.names, path.stem))
    return path


def _sized(model: PathLike | Model, size: SizeLike | None, resize: str | None) -> Model:
    loaded = resolve_model(model).load()
    return loaded.with_resize(loaded.resize.override(size, resize))
