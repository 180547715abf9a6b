"""`anchorkit export`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import anchorkit
from anchorkit.cli.declared import takes
from anchorkit.cli.options import Json
from anchorkit.cli.output import costs, say, say_json, say_table
from anchorkit.errors import AnchorkitError
from anchorkit.export.formats import FORMATS, output_for
from anchorkit.export.options import ExportOptions
from anchorkit.files import check_output

if TYPE_CHECKING:
    from anchorkit.export.int8_report import Quantisation

_FILES = "|".join(f"FILE{row.suffix}" for row in FORMATS.values() if row.has_network)


@takes(ExportOptions)
def export(
    model: Annotated[Path, Argument(metavar="MODEL", help="A name, run folder or .cfg.", show_default=False)],
    out: Annotated[Path | None, Option(metavar=_FILES, help="The file to write.")] = None,
    header: Annotated[
        Path | None, Option(metavar="FILE.h", help="Write constants and a decoder for C.")
    ] = None,
    *,
    json: Json = False,
    **given: Any,
) -> None:
    if not out and not header:
        raise AnchorkitError("there is nothing to write", f"Give --out {_FILES}, --header FILE.h, or both.")
    options = ExportOptions.parse(**given)
    loaded = options.load_model(model)
    if header:  # refused now, so that a failure leaves neither file
        check_output(header, ".h", options.overwrite)
        loaded.network.require_detector()
    exported = None
    if out:
        row, out = output_for(out, options.format)
        exported = row.write(loaded, out, options)
    if header:
        anchorkit.export_header(loaded, header, overwrite=options.overwrite)
    int8 = exported.int8 if exported else None
    if json:
        say_json(
            out=out and str(out),
            header=header and str(header),
            int8=int8 and {**asdict(int8), "shortfalls": int8.shortfalls},
            raw=exported.outputs == "raw" if exported else options.raw,
            file_bytes=exported and exported.file_bytes,
            activation_bytes=exported and exported.activation_bytes,
            nms=options.nms,
            max_detections=options.max_detections,
            precision=options.precision,
            size=loaded.resize.size,
            resize=loaded.resize.mode,
        )
        return
    if int8:
        _say_int8(int8)
    if exported:
        say(f"Wrote {out}: input {loaded.resize}; outputs {exported.outputs}; {options.precision}.")
        say(costs(exported.file_bytes, exported.activation_bytes))
        if exported.note:
            say(exported.note)
    if header:
        say(f"Wrote {header}: input {loaded.resize}.")


def _say_int8(outcome: "Quantisation") -> None:
    rows = []
    for name, one in (("float32", outcome.before), ("int8", outcome.after)):
        scores = ("-" if score is None else f"{score:.4f}" for score in (one.map50, one.map))
        rows.append((name, *scores, f"{one.milliseconds:.2f}", f"{one.file_bytes:,}", one.runtime))
    say_table(("", "AP50", "AP", "ms an image", "bytes", "runtime"), rows)
    say()
    if outcome.after.map50 is not None:
        say(f"Against {outcome.basis}, with a budget of {outcome.budget:g} for AP50 and for AP.")
    in_float = ", ".join(map(str, outcome.float_layers)) or "none"
    say(f"{len(outcome.int8_layers)} convolutions are in 8 bits. Layers kept in float: {in_float}.")
