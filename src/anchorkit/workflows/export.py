"""Writing a model as ONNX, and its constants as a C header."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchorkit.claims import job
from anchorkit.export.formats import FORMATS, format_of
from anchorkit.export.options import ExportOptions
from anchorkit.files import PathLike
from anchorkit.inference.options import ModelOptions
from anchorkit.models import ModelLike
from anchorkit.options import documents

if TYPE_CHECKING:
    from anchorkit.export.int8 import Quantisation


@job()
@documents(ExportOptions)
def export_onnx(
    model: ModelLike, out: PathLike, *, report: "Callable[[Quantisation], None] | None" = None, **options: Any
) -> Path:
    """Write a model as an ONNX file, once that has been checked and run.

    The outputs are `boxes` and `scores`, unless `raw` or `nms` is asked for. A classifier's are always raw.
    With `int8`, a notice says so if 8 bits gain little.

    Args:
        model: A named model, a run folder, a cfg or a loaded `Model`.
        out: The `.onnx` file to write.
        report: With `int8`, a function that is given the scores, speeds and sizes `before` and `after`.
        **options: The fields of `ExportOptions`, which are named like the command's options. `threshold`,
            `iou` and `max_detections` are for `nms`.

    Returns:
        The file's path. It serves as the model of `Detector` and `evaluate`.

    Example:
        >>> path = anchorkit.export_onnx("runs/demo/run", "with_nms.onnx", nms=True, threshold=0.4)
        >>> anchorkit.Detector(path).names
        ('disc', 'pillar', 'wedge')
    """
    path = Path(out)
    chosen = ExportOptions.parse(**options)
    exported = format_of(path).write(chosen.load_model(model), path, chosen)
    if report and exported.int8:
        report(exported.int8)
    return path


@job()
@documents(ModelOptions)
def export_header(model: ModelLike, out: PathLike, *, overwrite: bool = False, **options: Any) -> Path:
    """Write a detector's input size, class names, grids and anchors as a C header.

    Args:
        model: A named model, a run folder, a cfg or a loaded `Model`.
        out: The `.h` file to write. The constants' names start with its stem.
        overwrite: Whether to replace `out` if it exists.
        **options: The fields of `ModelOptions`, which are named like the command's options.

    Returns:
        The file's path.

    Example:
        >>> path = anchorkit.export_header("runs/demo/run", "shapes.h")
        >>> "#define SHAPES_CLASSES 3" in path.read_text()
        True
    """
    path = Path(out)
    chosen = ExportOptions.parse(overwrite=overwrite, **options)
    FORMATS["header"].write(chosen.load_model(model), path, chosen)
    return path
