"""Training a detector, and pretraining a backbone."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from anchorkit.claims import job
from anchorkit.data import DataLike
from anchorkit.files import PathLike
from anchorkit.options import documents
from anchorkit.runs import RunFolder
from anchorkit.training.options import PretrainOptions, RunOptions, TrainOptions, require_training_extra
from anchorkit.training.results import Pretraining, Progress, Run


@job()
@documents(TrainOptions)
def train(
    data: DataLike, out: PathLike, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> Run:
    """Train a detector, and write its run folder.

    The model that is kept is the moving average at the end, so no score ever chooses a checkpoint. Ctrl-C
    ends training early, and the folder is still written.

    Args:
        data: A dataset, or its path.
        out: The run's folder. It must be new or empty, unless `resume` or `overwrite` is set.
        progress: A function that is given a `Progress` after each step.
        **options: The fields of `TrainOptions`, which are named like the command's options. `anchors` may
            also be an `Anchors` with as many heads as the model, and `time` a number of seconds.

    Returns:
        The run, with its `folder`, `model`, `map50` and `map`. It serves wherever a model does.

    Example:
        >>> run = anchorkit.train("runs/demo/data", "runs/mine", time="10m")
        >>> detector = anchorkit.Detector(run)
    """
    started = monotonic()
    chosen = TrainOptions.parse(**options)
    folder = _claim(out, chosen)

    from anchorkit.training.detection import Detection
    from anchorkit.training.fit import fit

    return fit(partial(Detection, data), chosen, folder, started, progress)


@job()
@documents(PretrainOptions)
def pretrain(
    images: PathLike, out: PathLike, *, progress: Callable[[Progress], None] | None = None, **options: Any
) -> Pretraining:
    """Train a backbone from nothing as a classifier, at one size and for its last epochs at a larger one.

    Args:
        images: A folder with a subfolder of images for each class, or with `train` and `val` like that.
        out: The run's folder. It must be new or empty, unless `resume` or `overwrite` is set.
        progress: A function that is given a `Progress` after each step.
        **options: The fields of `PretrainOptions`, which are named like the command's options.

    Returns:
        The run, with its `folder`, `top1` and `top5`. It serves as the `weights` of `train`.

    Example:
        >>> backbone = anchorkit.pretrain("crops", "runs/backbone", model="darknet-tiny", epochs=30)
        >>> run = anchorkit.train("runs/demo/data", "runs/tiny", model="yolov2-tiny", weights=backbone)
    """
    started = monotonic()
    chosen = PretrainOptions.parse(**options)
    folder = _claim(out, chosen)

    from anchorkit.training.classification import Classification
    from anchorkit.training.fit import fit

    return fit(partial(Classification, Path(images)), chosen, folder, started, progress)


def _claim(out: PathLike, options: RunOptions) -> RunFolder:
    """Refuse what can be refused before PyTorch, which is slow to load, is imported."""
    folder = RunFolder(Path(out))
    folder.claim(overwrite=options.overwrite, resume=options.resume)
    require_training_extra(tensorboard=options.tensorboard)
    return folder
