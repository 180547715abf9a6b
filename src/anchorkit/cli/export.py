"""`anchorkit export`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json, say_table
from anchorkit.errors import AnchorkitError
from anchorkit.files import check_output
from anchorkit.inference.options import Selection

if TYPE_CHECKING:
    from anchorkit.export.int8 import Quantisation
    from anchorkit.network import Network


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder or a .cfg.", show_default=False)],
    out: Annotated[Path | None, Option(metavar="FILE.onnx", help="The ONNX file to write.")] = None,
    header: Annotated[Path | None, Option(metavar="FILE.h", help="Write anchors and names for C.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="Output each head's own tensor, not boxes and scores.")
    ] = False,
    nms: Annotated[bool, Option("--nms", help="Output final detections, with NMS in the graph.")] = False,
    half: Annotated[bool, Option("--half", "--fp16", "--float16", help="Use float16 inside.")] = False,
    int8: Annotated[bool, Option("--int8", help="Use 8 bits in the layers that can bear it.")] = False,
    calibrate: Annotated[
        Path | None, Option(metavar="DATA", help="For --int8: a dataset, or a folder of images.")
    ] = None,
    budget: Annotated[
        float | None,
        Option(help="The AP50, and the AP, that --int8 may lose.  [default: 0.01; 0.1 without labels]"),
    ] = None,
    batch: Annotated[int | None, Option(help="Fix the number of images.  [default: any]")] = None,
    threshold: options.Threshold = Selection.threshold,
    iou: options.Iou = Selection.iou,
    max_detections: Annotated[
        int | None, Option(help="Fix the rows of --nms.  [default: 300, and more when needed]")
    ] = Selection.max_detections,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a model as ONNX, and check it."""
    from anchorkit.models import load_model
    from anchorkit.workflows.export import export_header, export_onnx

    if not out and not header:
        raise AnchorkitError("there is nothing to write", "Give --out FILE.onnx, --header FILE.h, or both.")
    loaded = load_model(model, weights=weights, names=names)
    loaded = loaded.with_resize(loaded.resize.override(size, resize))
    if header:
        check_output(header, ".h", overwrite)
        loaded.network.require_detector()
    outcomes: list[Quantisation] = []
    if out:
        export_onnx(
            loaded,
            out,
            raw=raw,
            nms=nms,
            half=half,
            int8=int8,
            calibrate=calibrate,
            budget=budget,
            report=outcomes.append,
            batch=batch,
            threshold=threshold,
            iou=iou,
            max_detections=max_detections,
            overwrite=overwrite,
        )
    if header:
        export_header(loaded, header, overwrite=overwrite)
    raw, precision = raw or not loaded.network.heads, "int8" if int8 else "float16" if half else "float32"
    if json:
        files = {"out": out and str(out), "header": header and str(header)}
        say_json(
            **files,
            int8={**asdict(outcomes[0]), "shortfalls": outcomes[0].shortfalls} if outcomes else None,
            raw=raw,
            nms=nms,
            max_detections=max_detections,
            precision=precision,
            size=loaded.resize.size,
            resize=loaded.resize.mode,
        )
        return
    for outcome in outcomes:
        _say_int8(outcome)
    if out:
        outputs = "raw" if raw else "detections" if nms else "boxes and scores"
        say(f"Wrote {out}: input {loaded.resize}; outputs {outputs}; {precision}.")
        if nms:
            _say_rows(loaded.network, max_detections)
    if header:
        say(f"Wrote {header}: input {loaded.resize}.")


def _say_rows(network: "Network", limit: int | None) -> None:
    from anchorkit.backends.onnx_edits import nms_rows, nms_rows_grow

    rows = nms_rows(network, limit)
    if nms_rows_grow(network, limit):
        say(f"The output is Nx{rows}x6, and has more rows when an image has more detections.")
    else:
        say(f"The output is Nx{rows}x6: at most {rows} detections an image.")


def _say_int8(outcome: "Quantisation") -> None:
    rows = [
        (
            name,
            *("-" if score is None else f"{score:.4f}" for score in (one.map50, one.map)),
            f"{one.milliseconds:.2f}",
            f"{one.file_bytes:,}",
            one.runtime,
        )
        for name, one in (("float32", outcome.before), ("int8", outcome.after))
    ]
    say_table(("", "AP50", "AP", "ms an image", "bytes", "runtime"), rows)
    say()
    if outcome.after.map50 is not None:
        say(f"Against {outcome.basis}, with a budget of {outcome.budget:g} for AP50 and for AP.")
    spared = ", ".join(map(str, outcome.float_layers)) or "none"
    say(f"{len(outcome.int8_layers)} convolutions are in 8 bits. Layers kept in float: {spared}.")
