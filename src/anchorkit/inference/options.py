"""The options of detection and evaluation. Every command imports them, so they need no heavy library."""

from dataclasses import dataclass
from typing import Annotated

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.options import Option, Options

# mAP needs the whole precision-recall curve, so evaluation keeps nearly every score.
EVALUATION_THRESHOLD = 0.001
# It keeps the best this many in an image, as is usual, unless the labels show that images are crowded.
EVALUATION_LIMIT = 300
TILE_OVERLAP = 0.25


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What replaces a model's own files and input geometry."""

    weights: Annotated[PathLike | None, Option("Darknet weights, if not beside the cfg.", "FILE")] = None
    names: Annotated[PathLike | None, Option("Class names, one a line, if not beside the cfg.", "FILE")] = (
        None
    )
    size: Annotated[SizeLike | None, Option("The network's input size.", "416|WxH", "the model's")] = None
    resize: Annotated[
        str | None, Option("How images reach that size.", "stretch|letterbox", "the model's")
    ] = None


@dataclass(frozen=True)
class Selection(Options):
    """Which of a network's boxes become detections."""

    threshold: Annotated[float, Option("Keep scores over this.", "0..1")] = 0.25
    iou: Annotated[
        float, Option("Of two boxes of a class that overlap by more, the worse is dropped.", "0..1")
    ] = 0.45
    max_detections: Annotated[int | None, Option("The most detections in one image.", "N", "no limit")] = None

    def __post_init__(self) -> None:
        for name, value in (("threshold", self.threshold), ("iou", self.iou)):
            if not 0 <= value <= 1:
                raise AnchorkitError(f"{name} is {value}", "Give a number from 0 to 1, such as 0.5.")
        if self.max_detections is not None and self.max_detections < 1:
            raise AnchorkitError(f"max-detections is {self.max_detections}", "Give at least 1.")
