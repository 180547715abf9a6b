"""Which of a network's boxes become detections."""

from dataclasses import dataclass

from anchorkit.errors import AnchorkitError

# mAP needs the whole precision-recall curve, so evaluation keeps nearly every score.
EVALUATION_THRESHOLD = 0.001
# It keeps the best this many in an image, as is usual, unless the labels show that images are crowded.
EVALUATION_LIMIT = 300
TILE_OVERLAP = 0.25


@dataclass(frozen=True)
class Selection:
    """Scores over `threshold`, thinned by class at `iou`, and the best `max_detections` or else all."""

    threshold: float = 0.25
    iou: float = 0.45
    max_detections: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("threshold", self.threshold), ("iou", self.iou)):
            if not 0 <= value <= 1:
                raise AnchorkitError(f"{name} is {value}", "Give a number from 0 to 1, such as 0.5.")
        if self.max_detections is not None and self.max_detections < 1:
            raise AnchorkitError(f"max-detections is {self.max_detections}", "Give at least 1.")
