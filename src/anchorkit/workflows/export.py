"""Writing a model for other runtimes, and its constants and decoder as a C header."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchorkit.claims import job
from anchorkit.export.formats import FORMATS, output_for
from anchorkit.export.options import ExportOptions
from anchorkit.files import PathLike
from anchorkit.inference.options import ModelOptions
from anchorkit.models import ModelLike
from anchorkit.options import documents

if TYPE_CHECKING:
    from anchorkit.export.int8_report import Quantisation


@dataclass(frozen=True)
class ExportedModel(os.PathLike[str]):
    """What `export_model` wrote. It serves as a MODEL, and as a path.

    Attributes:
        path: The file. For NCNN it is the `.param`, which has its `.bin` beside it.
        file_bytes: The size of the file, or of both.
        activation_bytes: The most memory that the activations of one image take at once.
        int8: With `int8`, the scores, speeds and sizes `before` and `after`.
    """

    path: Path
    file_bytes: int
    activation_bytes: int | None
    int8: "Quantisation | None"

    def __fspath__(self) -> str:
        return str(self.path)


@job()
@documents(ExportOptions)
def export_model(model: ModelLike, out: PathLike, **options: Any) -> ExportedModel:
    """Write a model as ONNX, NCNN or LiteRT, once the file has been run and checked.

    NCNN and LiteRT need the extras `ncnn` and `litert`. Their outputs are always the raw heads.

    Args:
        model: A named model, a run folder, a cfg or a loaded `Model`.
        out: The file to write: `.onnx`, `.param` or `.tflite`. With `format`, the suffix may be left out.
        **options: The fields of `ExportOptions`, which are named like the command's options.

    Returns:
        The `path`, the `file_bytes`, the `activation_bytes`, and the figures of `int8`.

    Example:
        >>> exported = anchorkit.export_model("runs/demo/run", "shapes.tflite", half=True)
        >>> anchorkit.Detector(exported).runtime
        'litert'
    """
    chosen = ExportOptions.parse(**options)
    row, path = output_for(Path(out), chosen.format)
    exported = row.write(chosen.load_model(model), path, chosen)
    return ExportedModel(path, exported.file_bytes, exported.activation_bytes, exported.int8)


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
    exported = export_model(model, out, **options)
    if report and exported.int8:
        report(exported.int8)
    return exported.path


@job()
@documents(ModelOptions)
def export_header(model: ModelLike, out: PathLike, *, overwrite: bool = False, **options: Any) -> Path:
    """Write a detector's input size, class names, grids and anchors as a C header, with a decoder.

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
