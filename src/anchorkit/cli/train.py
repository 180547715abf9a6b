"""`anchorkit train`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from anchorkit.cli import options
from anchorkit.cli.output import progress_bar, say, say_json
from anchorkit.network.architectures import ARCHITECTURES, DEFAULT_ARCHITECTURE
from anchorkit.process import DEFAULT_CACHE_MB
from anchorkit.workflows.duration import format_duration

if TYPE_CHECKING:
    from anchorkit.workflows.run_result import Run
    from anchorkit.workflows.running import Progress

_DETECTORS = ", ".join(name for name in ARCHITECTURES if name.startswith("yolo"))


def train(
    data: options.Data,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    model: Annotated[
        str, Option(metavar="NAME|CFG", help=f"A cfg, a run folder, or one of: {_DETECTORS}.")
    ] = DEFAULT_ARCHITECTURE,
    weights: Annotated[
        Path | None, Option(metavar="PATH", help="Darknet weights, or a folder from pretrain, to start from.")
    ] = None,
    pretrained: Annotated[bool, Option(help="Start from the model's own trained weights, if any.")] = True,
    anchors: Annotated[
        str, Option(metavar="design|keep", help="Design anchors, or keep the model's.")
    ] = "design",
    freeze: Annotated[
        str | None, Option(metavar="N|backbone", help="How many first layers do not learn.")
    ] = None,
    loss: Annotated[
        str, Option(metavar="anchorkit|darknet", help="For [yolo] heads: ours, or YOLOv3's own.")
    ] = "anchorkit",
    time: options.Time = None,
    epochs: options.Epochs = None,
    size: Annotated[
        str | None,
        Option(metavar="416|WxH", help="The input size.  [default: the model's own, or chosen for the data]"),
    ] = None,
    resize: options.ResizeMode = None,
    batch: Annotated[int | None, Option(help="Images a step.  [default: 8]")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's base rate.  [default: 0.002]")] = None,
    augment: Annotated[
        bool, Option(help="Vary the pictures. Turn it off to check that a model can fit.")
    ] = True,
    flip: options.Flip = True,
    device: options.Device = None,
    amp: options.Amp = None,
    workers: options.Workers = None,
    cache_mb: options.CacheMb = DEFAULT_CACHE_MB,
    tensorboard: options.TensorBoard = False,
    resume: options.Resume = False,
    split: options.Split = None,
    val_split: Annotated[str | None, Option(metavar="NAME", help="The split to validate on.")] = None,
    unlabelled: options.Unlabelled = None,
    format: options.Format = None,
    images: options.Images = None,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a detector, and write its run folder."""
    from anchorkit.data import read_dataset
    from anchorkit.workflows.train import train as train_model

    dataset = read_dataset(data, split, format=format, images=images, skip_bad=skip_bad)
    with training_progress() as progress:
        run = train_model(
            dataset,
            out,
            model=model,
            weights=weights,
            pretrained=pretrained,
            anchors=anchors,
            time=time,
            epochs=epochs,
            val_split=val_split,
            unlabelled=unlabelled,
            size=size,
            resize=resize,
            batch=batch,
            learning_rate=learning_rate,
            augment=augment,
            flip=flip,
            device=device,
            freeze=freeze,
            loss=loss,
            amp=amp,
            workers=workers,
            cache_mb=cache_mb,
            tensorboard=tensorboard,
            resume=resume,
            seed=seed,
            skip_bad=skip_bad,
            overwrite=overwrite,
            progress=progress,
        )
    if run.leads:
        say_run(run, json)


@contextmanager
def training_progress() -> Iterator[Callable[["Progress"], None]]:
    with progress_bar() as show:

        def report(now: "Progress") -> None:
            text = f"{format_duration(now.seconds_left)} left  epoch {now.epoch:.1f}  loss {now.loss:.2f}"
            score = "" if now.map50 is None else f"  AP50 {now.map50:.2f}"
            show(now.done, f"{text}{score}  {now.images_per_second:.0f} img/s")

        yield report


def say_run(run: "Run", json: bool) -> None:
    """Print a run's result, and exit with 130 if it was interrupted."""
    if json:
        say_json(
            map50=run.map50,
            map=run.map,
            epochs=round(run.epochs, 2),
            images_per_second=round(run.images_per_second, 2),
            out=str(run.folder),
            interrupted=run.interrupted,
        )
    else:
        say(f"Trained for {run.epochs:.1f} epochs, at {run.images_per_second:.1f} images a second.")
        if run.metrics:
            say(f"On {run.metrics.images:,} validation images: AP50 {run.map50:.3f}, AP {run.map:.3f}.")
        say(f"The model and report.html are in {run.folder}")
    if run.interrupted:
        raise Exit(130)
