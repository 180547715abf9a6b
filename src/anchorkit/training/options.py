"""The options of `train` and `pretrain`. Each is declared here and nowhere else."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from anchorkit.data.options import DataOptions, SkipBad, Unlabelled
from anchorkit.duration import parse_duration
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import Anchors, Size
from anchorkit.geometry.resize import RESIZE_MODES
from anchorkit.models.recipe import CLASSIFIER_RECIPE, Optimiser
from anchorkit.models.table import CLASSIFIERS, DEFAULT_MODEL, DETECTORS, IMAGENET_MODELS, MODELS
from anchorkit.options import Option, Options
from anchorkit.training.losses import LOSSES

DEFAULT_TIME = "10m"
DEFAULT_CACHE_MB = 768


def _name_or_path(model: PathLike) -> str | Path:
    """A path such as `./yolov3` is made absolute, because `Path` would shorten it to a built-in name."""
    if str(model).lower() in MODELS:
        return str(model).lower()
    path = Path(model)
    return path.absolute() if str(path).lower() in MODELS else path


def _positive_rate(rate: float) -> float:
    if not 0 < rate < math.inf:
        raise AnchorkitError(f"the learning rate is {rate}", "Give a number above 0.")
    return rate


def _batch(usual: Optimiser) -> Option:
    return Option("Images in a step.", default_text=str(usual.batch), limits=(1, 1024), stored=True)


def _learning_rate(usual: Optimiser) -> Option:
    return Option("AdamW's base rate.", "RATE", str(usual.learning_rate), parse=_positive_rate, stored=True)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """The options that `train` and `pretrain` share."""

    time: Annotated[
        str | float | None,
        Option(
            "How long the whole run takes, like 90s or 1h30m.",
            "TIME",
            DEFAULT_TIME,
            parse=parse_duration,
            stored=True,
        ),
    ] = None
    epochs: Annotated[
        int | None, Option("Passes over the images, in place of a time.", limits=(1, 10**9), stored=True)
    ] = None
    batch: Annotated[int | None, _batch(Optimiser())] = None
    learning_rate: Annotated[float | None, _learning_rate(Optimiser())] = None
    device: Annotated[str | None, Option("Where to train.", "cpu|cuda|mps", "cuda if there is a GPU")] = None
    amp: Annotated[
        bool | None,
        Option(
            "Use mixed precision.", default_text="on CUDA, and for YOLOX on a CPU with bfloat16", stored=True
        ),
    ] = None
    workers: Annotated[
        int | None,
        Option(
            "Threads that prepare batches ahead.", default_text="0 on a CPU, else up to 8", limits=(0, 256)
        ),
    ] = None
    cache_mb: Annotated[
        int, Option("Megabytes for resized images. The rest are read each time.", limits=(0, 10**9))
    ] = DEFAULT_CACHE_MB
    tensorboard: Annotated[bool, Option("Also log to the folder `tensorboard` in the run's.")] = False
    seed: Annotated[int, Option("Seeds every random choice.", limits=(0, 2**63 - 1), stored=True)] = 0
    skip_bad: SkipBad = False
    resume: Annotated[bool, Option("Go on from the checkpoint in the run's folder.")] = False
    overwrite: Annotated[bool, Option("Replace an earlier run, once this one has finished.")] = False

    def __post_init__(self) -> None:
        if self.time is not None and self.epochs is not None:
            raise AnchorkitError("both a time and a number of epochs are given", "Give --time or --epochs.")

    @property
    def seconds(self) -> float | None:
        """The run's length, or None if it is measured in epochs."""
        return None if self.epochs else parse_duration(self.time or DEFAULT_TIME)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(RunOptions, DataOptions):
    """The options of `train`."""

    model: Annotated[
        str | Path | None,
        Option(
            f"A cfg, a run folder, a YOLOX .onnx, or one of: {', '.join(DETECTORS)}.",
            "MODEL",
            DEFAULT_MODEL,
            parse=_name_or_path,
            stored=True,
        ),
    ] = None
    head: Annotated[
        str | None,
        Option(
            "For a YOLOX model: three [yolo] heads, or YOLOv2's one [region].",
            default_text="yolo",
            choices=IMAGENET_MODELS,
            stored=True,
        ),
    ] = None
    weights: Annotated[
        Path | None,
        Option("Darknet weights, or a run's folder, to start from.", "PATH", parse=Path, stored=True),
    ] = None
    pretrained: Annotated[
        bool, Option("Start from the model's own trained weights, if any.", stored=True)
    ] = True
    freeze: Annotated[
        int | str | None,
        Option(
            "How many of the first layers do not learn.", "N|backbone", "the model's own choice", stored=True
        ),
    ] = None
    anchors: Annotated[
        str | Anchors, Option("Design anchors, or keep the model's.", choices=("design", "keep"), stored=True)
    ] = "design"
    loss: Annotated[
        str | None,
        Option(
            "Slots learn a box by their anchors, by their predictions, or as in Darknet.",
            default_text="simota for a model that comes from YOLOX, else anchorkit",
            choices=LOSSES,
            stored=True,
        ),
    ] = None
    size: Annotated[
        Size | None,
        Option(
            "The input size.",
            "416|WxH",
            "the model's own, or chosen for the data",
            parse=Size.parse,
            stored=True,
        ),
    ] = None
    resize: Annotated[
        str | None, Option("How images reach that size.", choices=RESIZE_MODES, stored=True)
    ] = None
    flip: Annotated[
        bool | None,
        Option("Mirror pictures at random.", default_text="unless it would confuse two classes", stored=True),
    ] = None
    augment: Annotated[
        bool, Option("Vary the pictures. Turn it off to check that a model can fit a few.", stored=True)
    ] = True
    val_split: Annotated[str | None, Option("The split to validate on.", "NAME", "val", stored=True)] = None
    unlabelled: Unlabelled = None


@dataclass(frozen=True, kw_only=True)
class PretrainOptions(RunOptions):
    """The options of `pretrain`."""

    model: Annotated[
        str | Path,
        Option(
            f"A classifier's cfg, or one of: {', '.join(CLASSIFIERS)}.",
            "MODEL",
            parse=_name_or_path,
            stored=True,
        ),
    ] = "darknet19"
    size: Annotated[
        Size, Option("The input size for most of the run.", "224|WxH", parse=Size.parse, stored=True)
    ] = Size(224, 224)  # noqa: RUF009 - a Size cannot be changed
    high_size: Annotated[
        Size | None,
        Option(
            "The input size for its last epochs.", "448|WxH", "twice the size", parse=Size.parse, stored=True
        ),
    ] = None
    flip: Annotated[bool, Option("Mirror pictures at random.", stored=True)] = True
    batch: Annotated[int | None, _batch(CLASSIFIER_RECIPE.optimiser)] = None
    learning_rate: Annotated[float | None, _learning_rate(CLASSIFIER_RECIPE.optimiser)] = None


def require_training_extra(*, tensorboard: bool = False) -> None:
    """Raise an error that says what to install, if a library that training needs is absent."""
    if missing := [name for name in ("torch", "safetensors", "huggingface_hub") if not find_spec(name)]:
        raise AnchorkitError(
            f"training needs {', '.join(missing)}",
            "Install anchorkit with its train extra: in a clone, run `pip install '.[train]'`.",
        )
    if tensorboard and not find_spec("tensorboard"):
        raise AnchorkitError("TensorBoard is not installed", "Run `pip install tensorboard`.")
