"""The options of `eval` and `bench`. They are apart from detection's, so that `detect` need not load them."""

from dataclasses import dataclass
from typing import Annotated

from anchorkit.data.options import DataOptions, Unlabelled
from anchorkit.files import PathLike
from anchorkit.inference.options import DetectOptions
from anchorkit.options import Option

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
