"""The command line: arguments, printing and exit codes. Commands import their libraries when they run."""

import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import anchorkit
from anchorkit.claims import job
from anchorkit.cli import (
    anchors,
    bench,
    check,
    convert,
    darknet,
    demo,
    detect,
    evaluate,
    export,
    inspect,
    train,
)
from anchorkit.cli.output import printable, progress_bar, show_notices
from anchorkit.errors import AnchorkitError, is_out_of_memory
from anchorkit.progress import shown_by


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List arguments by name alone. Typer would add each one's Python type, even beside a metavar."""
        for kind in ("argument", "option"):
            records = (
                one.get_help_record(ctx) for one in self.get_params(ctx) if one.param_type_name == kind
            )
            rows = [
                (term.partition(" <")[0] if kind == "argument" else term, text)
                for term, text in filter(None, records)
            ]
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)


class _AnchorsCommand(_Command):
    """This lists the targets only when the help is shown, because their table is slow to import."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from anchorkit.anchors.targets import TARGETS

        self.epilog = f"TARGET is one of: {', '.join(TARGETS)}."
        super().format_help(ctx, formatter)


app = typer.Typer(
    help="Design anchors for YOLO detectors, then train, evaluate, run and export them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("anchors", cls=_AnchorsCommand)(anchors.anchors)
app.command("check", cls=_Command)(check.check)
app.command("convert", cls=_Command)(convert.convert)
app.command("train", cls=_Command)(train.train)
app.command("pretrain", cls=_Command)(train.pretrain)
app.command("eval", cls=_Command)(evaluate.evaluate)
app.command("detect", cls=_Command)(detect.detect)
app.command("export", cls=_Command)(export.export)
app.command("inspect", cls=_Command)(inspect.inspect)
app.command("bench", cls=_Command)(bench.bench)
app.command("demo", cls=_Command)(demo.demo)
for _name, _text in darknet.HELP.items():
    _as_typed = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_text, context_settings=_as_typed, add_help_option=False)(darknet.command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"anchorkit {anchorkit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 if `check` finds errors, 2 for bad input and 130 after a signal."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # we report damaged images ourselves
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    try:
        with job(), show_notices(), shown_by(progress_bar):
            app(
                darknet.with_command_first(sys.argv[1:] if arguments is None else arguments),
                prog_name="anchorkit",
            )
    except (AnchorkitError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        print("error: out of memory\nUse a smaller --size or --batch, or smaller images.", file=sys.stderr)
        sys.exit(2)
