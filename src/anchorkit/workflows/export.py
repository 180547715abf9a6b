"""Writing a model as ONNX."""

from pathlib import Path

from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import SizeLike
from anchorkit.inference.onnx_file import serialise
from anchorkit.network import Model, load_model


def export_onnx(
    model: PathLike | Model,
    out: PathLike,
    *,
    raw: bool = False,
    size: SizeLike | None = None,
    resize: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a checked ONNX file with outputs `boxes` and `scores` or, if `raw`, each head's own tensor."""
    path = Path(out)
    check_output(path, ".onnx", overwrite)
    loaded = model if isinstance(model, Model) else load_model(model)
    write_file(path, serialise(loaded.with_resize(loaded.resize.override(size, resize)), raw=raw))
    return path
