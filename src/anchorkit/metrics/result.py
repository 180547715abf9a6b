"""What an evaluation finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metrics:
    """`map50` is at IoU 0.5 and `map` the mean over 0.5 to 0.95; all run from 0 to 1.

    The dicts go by class name, and leave out classes without a true box, as the means do.
    """

    protocol: str
    map50: float
    map: float
    classes: dict[str, float]  # AP at IoU 0.5
    classes_ap: dict[str, float]  # AP over 0.5 to 0.95
    truths: dict[str, int]
    images: int
