"""The options of the other commands that run a model. They are apart, so that `detect` need not load them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from anchorkit.data.options import DataOptions, SourceOptions, Unlabelled
from anchorkit.files import PathLike
from anchorkit.inference.options import Classes, DetectOptions, Every, ModelOptions, Resample, Selection
from anchorkit.network import Model
from anchorkit.options import Option, listed

# mAP needs the whole precision-recall curve, so evaluation keeps nearly every score.
EVALUATION_THRESHOLD = 0.001
# It keeps the best this many in an image, as is usual, unless the labels show that images are crowded.
EVALUATION_LIMIT = 300


@dataclass(frozen=True, kw_only=True)
class BenchOptions(DetectOptions):
    """The options of `bench`."""

    image: Annotated[PathLike | None, Option("The image to time.", "FILE", "a generated 768x576 JPEG")] = None
    runtime: Annotated[str, Option("Time only this runtime.", "NAME")] = "all"
    seconds: Annotated[float, Option("About how long to time each runtime.", limits=(0.01, 3600))] = 3


@dataclass(frozen=True, kw_only=True)
class ScoringOptions(DataOptions):
    """Which labels are counted and how, whether the detections come from a model or from files."""

    protocol: Annotated[str, Option("How mAP is defined.", "coco|voc07|voc12|darknet")] = "coco"
    unlabelled: Unlabelled = None


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScoringOptions, DetectOptions):
    """The options of `evaluate`."""

    threshold: Annotated[float, "This is fixed, so it is not an option."] = EVALUATION_THRESHOLD
    classes: Annotated[Sequence[str | int], "Every labelled class is scored, so it is not an option."] = ()
    max_detections: Annotated[
        int | None, Option("The most detections in one image.", "N", f"{EVALUATION_LIMIT}, or more in crowds")
    ] = None


@dataclass(frozen=True, kw_only=True)
class SavedOptions(ScoringOptions):
    """The options of `evaluate_detections`."""

    detections_format: Annotated[
        str | None, Option("The columns of detections in a text file an image.", "xyxy|xywh|cxcywh|yolo")
    ] = None
    numbering: Annotated[
        str | None, Option("What saved detections' class numbers mean.", "from-0|from-1|coco|ids|names")
    ] = None
    names: Annotated[PathLike | None, Option("A file of the detector's class names, in its order.")] = None


@dataclass(frozen=True, kw_only=True)
class CheckOptions(SourceOptions, ModelOptions):
    """The options of `check_labels`."""

    model: Annotated[
        PathLike | Model | None, Option("Rank the boxes that this model disagrees with.", "MODEL")
    ] = None
    report: Annotated[PathLike | None, Option("Write a self-contained page.", "FILE.html")] = None
    overwrite: Annotated[bool, Option("Replace an existing page.")] = False


@dataclass(frozen=True, kw_only=True)
class LabelOptions(DetectOptions):
    """The options of `label`."""

    labelled: Annotated[
        Sequence[PathLike],
        Option("Also skip the images that this dataset labels.", "DATA", parse=listed, repeated=True),
    ] = ()
    redo_empty: Annotated[bool, Option("Also label the images whose labels have no box.")] = False
    limit: Annotated[
        int | None, Option("Label only N of the images, drawn at random.", "N", "all", limits=(1, 2**62))
    ] = None
    every: Every = 1
    all_frames: Annotated[bool, Option("Keep frames that are nearly the same.")] = False
    clip: Annotated[bool, "Labels always end at the image's edge."] = True


@dataclass(frozen=True, kw_only=True)
class ExplainOptions(Selection, ModelOptions):
    """The options of `explain`."""

    classes: Classes = ()
    resample: Resample = "opencv"
    overwrite: Annotated[bool, Option("Replace an existing page.")] = False
    max_detections: Annotated[int | None, "The page shows all that suppression leaves."] = None
