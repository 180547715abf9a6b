"""`anchorkit train` and `anchorkit pretrain`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import anchorkit
from anchorkit.cli import options
from anchorkit.cli.declared import takes
from anchorkit.cli.output import progress_bar, say, say_json
from anchorkit.duration import format_duration
from anchorkit.process import is_rank_zero
from anchorkit.training.options import PretrainOptions, TrainOptions

if TYPE_CHECKING:
    from anchorkit.training.results import Progress, RunResult

_Out = Annotated[Path, Option(metavar="DIR", help="The run's folder.")]


@takes(TrainOptions)
def train(data: options.Data, out: _Out, *, json: options.Json = False, **given: Any) -> None:
    with _training_progress() as progress:
        run = anchorkit.train(data, out, progress=progress, **given)
    lines = [f"Trained for {run.epochs:.1f} epochs, at {run.images_per_second:.1f} images a second."]
    if run.metrics:
        lines.append(f"On {run.metrics.images:,} validation images: AP50 {run.map50:.3f}, AP {run.map:.3f}.")
    lines.append(f"The model and its report are in {run.folder}")
    _report(run, {"map50": run.map50, "map": run.map}, lines, json)


@takes(PretrainOptions)
def pretrain(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of images for each class.")],
    out: _Out,
    *,
    json: options.Json = False,
    **given: Any,
) -> None:
    with _training_progress() as progress:
        run = anchorkit.pretrain(images, out, progress=progress, **given)
    scores = "" if run.top1 is None else f" On validation images: top-1 {run.top1:.3f}, top-5 {run.top5:.3f}."
    lines = [f"Trained for {run.epochs:.1f} epochs.{scores}", f"To train from it: --weights {run.folder}"]
    _report(run, {"top1": run.top1, "top5": run.top5}, lines, json)


@contextmanager
def _training_progress() -> Iterator[Callable[["Progress"], None]]:
    with progress_bar() as show:

        def report(now: "Progress") -> None:
            text = f"{format_duration(now.seconds_left)} left  epoch {now.epoch:.1f}  loss {now.loss:.2f}"
            score = "" if now.map50 is None else f"  AP50 {now.map50:.2f}"
            show(now.done, f"{text}{score}  {now.images_per_second:.0f} img/s")

        yield report


def _report(run: "RunResult", scores: dict[str, float | None], lines: list[str], json: bool) -> None:
    """Print a run's result, and exit with 130 if it was interrupted."""
    if not is_rank_zero():
        return
    if json:
        say_json(
            **scores,
            epochs=round(run.epochs, 2),
            images_per_second=round(run.images_per_second, 2),
            out=str(run.folder),
            interrupted=run.interrupted,
        )
    else:
        say("\n".join(lines))
    if run.interrupted:
        raise Exit(130)
