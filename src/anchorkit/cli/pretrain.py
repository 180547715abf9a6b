"""`anchorkit pretrain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from anchorkit.cli import options
from anchorkit.cli.output import say, say_json
from anchorkit.cli.train import training_progress
from anchorkit.process import DEFAULT_CACHE_MB


def pretrain(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder of images for each class.")],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    model: Annotated[
        str,
        Option(
            metavar="NAME|CFG", help="darknet19, darknet53, darknet-tiny, mobilenetv2, or a classifier's cfg."
        ),
    ] = "darknet19",
    time: options.Time = None,
    epochs: options.Epochs = None,
    size: Annotated[str, Option(metavar="224|WxH", help="The input size for most of the run.")] = "224",
    high_size: Annotated[
        str | None, Option(metavar="448|WxH", help="For its last epochs.  [default: twice --size]")
    ] = None,
    batch: Annotated[int | None, Option(help="Images a step.  [default: 32]")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's peak rate.  [default: 0.001]")] = None,
    flip: options.Flip = True,
    device: options.Device = None,
    amp: options.Amp = None,
    workers: options.Workers = None,
    cache_mb: options.CacheMb = DEFAULT_CACHE_MB,
    tensorboard: options.TensorBoard = False,
    resume: options.Resume = False,
    skip_bad: options.SkipBad = False,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a backbone as a classifier, for `train --weights DIR`."""
    from anchorkit.workflows.pretrain import pretrain as pretrain_model

    with training_progress() as progress:
        run = pretrain_model(
            images,
            out,
            model=model,
            time=time,
            epochs=epochs,
            size=size,
            high_size=high_size,
            batch=batch,
            learning_rate=learning_rate,
            flip=flip,
            device=device,
            amp=amp,
            workers=workers,
            cache_mb=cache_mb,
            tensorboard=tensorboard,
            resume=resume,
            skip_bad=skip_bad,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    if run.leads and json:
        speed, length = round(run.images_per_second, 2), round(run.epochs, 2)
        say_json(
            top1=run.top1,
            top5=run.top5,
            epochs=length,
            images_per_second=speed,
            out=str(run.folder),
            interrupted=run.interrupted,
        )
    elif run.leads:
        scores = (
            "" if run.top1 is None else f" On validation images: top-1 {run.top1:.3f}, top-5 {run.top5:.3f}."
        )
        say(f"Trained for {run.epochs:.1f} epochs.{scores}\nTo train from it: --weights {run.folder}")
    if run.interrupted:
        raise Exit(130)
