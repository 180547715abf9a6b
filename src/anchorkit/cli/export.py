"""`anchorkit export`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json
from anchorkit.errors import AnchorkitError
from anchorkit.files import check_output
from anchorkit.inference.selection import Selection


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder or a .cfg.", show_default=False)],
    out: Annotated[Path | None, Option(metavar="FILE.onnx", help="The ONNX file to write.")] = None,
    header: Annotated[Path | None, Option(metavar="FILE.h", help="Write anchors and names for C.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="Output each head's own tensor, not boxes and scores.")
    ] = False,
    nms: Annotated[bool, Option("--nms", help="Output final detections, with NMS in the graph.")] = False,
    half: Annotated[bool, Option("--half", "--fp16", "--float16", help="Use float16 inside.")] = False,
    batch: Annotated[int | None, Option(help="Fix the number of images.  [default: any]")] = None,
    threshold: options.Threshold = Selection.threshold,
    iou: options.Iou = Selection.iou,
    max_detections: options.MaxDetections = Selection.max_detections,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a model as ONNX, and check it."""
    from anchorkit.network import load_model
    from anchorkit.workflows.export import export_header, export_onnx

    if not out and not header:
        raise AnchorkitError("there is nothing to write", "Give --out FILE.onnx, --header FILE.h, or both.")
    loaded = load_model(model, weights=weights, names=names)
    loaded = loaded.with_resize(loaded.resize.override(size, resize))
    if header:
        check_output(header, ".h", overwrite)
        loaded.network.require_detector()
    if out:
        export_onnx(
            loaded,
            out,
            raw=raw,
            nms=nms,
            half=half,
            batch=batch,
            threshold=threshold,
            iou=iou,
            max_detections=max_detections,
            overwrite=overwrite,
        )
    if header:
        export_header(loaded, header, overwrite=overwrite)
    raw, precision = raw or not loaded.network.heads, "float16" if half else "float32"
    if json:
        files = {"out": out and str(out), "header": header and str(header)}
        say_json(
            **files, raw=raw, nms=nms, precision=precision, size=loaded.resize.size, resize=loaded.resize.mode
        )
        return
    if out:
        outputs = "raw" if raw else "detections" if nms else "boxes and scores"
        say(f"Wrote {out}: input {loaded.resize}; outputs {outputs}; {precision}.")
    if header:
        say(f"Wrote {header}: input {loaded.resize}.")
