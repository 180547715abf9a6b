"""The command line: arguments, printing and exit codes. Commands import their libraries when they run."""

import io
import os
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

import anchorkit
from anchorkit.claims import job
from anchorkit.cli import darknet
from anchorkit.cli.output import printable, progress_bar, show_notices
from anchorkit.errors import AnchorkitError, is_out_of_memory
from anchorkit.progress import shown_by


class _Entry(NamedTuple):
    """`function` is a `module:function` in this package. Its docstring, if any, follows the summary."""

    function: str
    summary: str
    example: str


COMMANDS = {
    "anchors": _Entry(
        "anchors:anchors",
        "Design anchor boxes, and say whether they help.",
        "runs/demo/data --for yolov3-tiny",
    ),
    "check": _Entry("check:check", "List every problem in a dataset.", "runs/demo/data --report check.html"),
    "convert": _Entry(
        "convert:convert",
        "Write a dataset in another format, or merge several.",
        "runs/demo/data --to coco --out runs/as-coco",
    ),
    "label": _Entry(
        "label:label",
        "Label new images with a model, for a person to correct.",
        "runs/demo/run photos --to cvat --out runs/to-correct",
    ),
    "train": _Entry(
        "train:train",
        "Train a detector, and write its run folder.",
        "runs/demo/data --time 10m --out runs/shapes",
    ),
    "pretrain": _Entry(
        "train:pretrain",
        "Train a backbone as a classifier, for `train --weights`.",
        "photos --model darknet-tiny --epochs 30 --out runs/backbone",
    ),
    "eval": _Entry(
        "evaluate:evaluate",
        "Measure the mAP of a model, or of saved detections.",
        "runs/demo/run runs/demo/data --report eval.html",
    ),
    "detect": _Entry(
        "detect:detect", "Find objects in images and videos.", "runs/demo/run photo.jpg --out found.jpg"
    ),
    "explain": _Entry(
        "explain:explain",
        "Show the grid, the anchors and the decode on one picture.",
        "runs/demo/run photo.jpg --out explained.html",
    ),
    "models": _Entry("models:models", "List the named models, and whether their files are here.", "--json"),
    "export": _Entry(
        "export:export", "Write a model for other runtimes, and check it.", "runs/demo/run --out model.onnx"
    ),
    "inspect": _Entry(
        "inspect:inspect",
        "Show a model's layers, cost, anchors and likely mistakes.",
        "runs/demo/run --size 320",
    ),
    "bench": _Entry(
        "bench:bench", "Time each stage of detection, in each runtime.", "runs/demo/run --threads 2"
    ),
    "demo": _Entry("demo:demo", "Run the whole job on generated pictures, offline.", "--time 30s"),
}


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List arguments by name alone. Typer would add each one's Python type, even beside a metavar."""
        for kind in ("argument", "option"):
            records = [
                one.get_help_record(ctx) for one in self.get_params(ctx) if one.param_type_name == kind
            ]
            rows = list(filter(None, records))
            if kind == "argument":
                rows = [(term.partition(" <")[0], text) for term, text in rows]
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)


class _AnchorsCommand(_Command):
    """This lists the targets only when the help is shown, because their table is slow to import."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        from anchorkit.anchors.targets import TARGETS

        self.epilog = f"TARGET is one of: {', '.join(TARGETS)}."
        super().format_help(ctx, formatter)


def _app(words: list[str]) -> typer.Typer:
    """Build the command line. Only the command that `words` name is imported, so that it starts quickly."""
    app = typer.Typer(
        callback=_options,
        help="Design anchors for YOLO detectors, then train, evaluate, run and export them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (function, summary, example) in COMMANDS.items():
        command = resolve_name(f"anchorkit.cli.{function}") if name in words[:2] else lambda: None
        about = f"{summary} {command.__doc__}" if command.__doc__ else summary
        text = f"{about}\n\n\b\nExample:\n  anchorkit {name} {example}"
        app.command(
            name, cls=_AnchorsCommand if name == "anchors" else _Command, help=text, short_help=summary
        )(command)
    as_typed = {"allow_extra_args": True, "ignore_unknown_options": True}
    for name, text in darknet.HELP.items():
        app.command(name, help=text, context_settings=as_typed, add_help_option=False)(darknet.command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"anchorkit {anchorkit.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None, on_loaded: Callable[[], None] = lambda: None) -> None:
    """Run a command. `on_loaded` is called once its module is imported, before it starts.

    The exit code is 0 when done, 1 if `check` finds errors, 2 for bad input and 130 after a signal.
    """
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # we report damaged images ourselves
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    try:
        with job(), show_notices(), shown_by(progress_bar):
            words = darknet.with_command_first(sys.argv[1:] if arguments is None else arguments)
            app = _app(words)
            on_loaded()
            app(words, prog_name="anchorkit")
    except (AnchorkitError, OSError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        print("error: out of memory\nUse a smaller --size or --batch, or smaller images.", file=sys.stderr)
        sys.exit(2)
