"""`anchorkit export`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json


def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A run folder or a .cfg.", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    raw: Annotated[
        bool, Option("--raw", help="Output each head's own tensor, not boxes and scores.")
    ] = False,
    weights: options.Weights = None,
    names: options.Names = None,
    size: options.InputSize = None,
    resize: options.ResizeMode = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a model as ONNX, and check it."""
    from anchorkit.network import load_model
    from anchorkit.workflows.export import export_onnx

    loaded = load_model(model, weights=weights, names=names)
    geometry = loaded.resize.override(size, resize)
    export_onnx(loaded.with_resize(geometry), out, raw=raw, overwrite=overwrite)
    if json:
        say_json(out=str(out), raw=raw, size=geometry.size, resize=geometry.mode)
    else:
        say(f"Wrote {out}: input {geometry}; outputs {'raw' if raw else 'boxes and scores'}.")
