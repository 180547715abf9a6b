"""What INT8 may cost, and what it has cost and gained, in every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anchorkit.export.calibration import Calibration
from anchorkit.export.options import AGREEMENT_BUDGET, DEFAULT_BUDGET, ExportOptions
from anchorkit.inference.detector import Detector
from anchorkit.inference.timing import median_seconds
from anchorkit.media.images import read_image

# INT8 is worth its loss if it gains this factor in size and in speed, with this share of the convolutions.
_LEAST_GAIN = 1.1
_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class Outcome:
    """The figures of an export in one precision. `milliseconds` is for one image."""

    runtime: str
    milliseconds: float
    file_bytes: int
    map50: float | None = None
    map: float | None = None


@dataclass(frozen=True)
class Quantisation:
    """What INT8 has cost and gained: `before` is the same export in float32, and `after` the file written.

    `basis` says what the scores were measured against. They are None if the images have no labels and the
    float model finds nothing in them. The layers are the indices of convolutions.
    """

    before: Outcome
    after: Outcome
    basis: str
    budget: float
    int8_layers: tuple[int, ...]
    float_layers: tuple[int, ...]

    @property
    def speed_up(self) -> float:
        return self.before.milliseconds / self.after.milliseconds

    @property
    def shortfalls(self) -> list[str]:
        """Return a message for each way in which INT8 gains little or nothing."""
        before, after = self.before, self.after
        found = []
        convolutions = len(self.int8_layers) + len(self.float_layers)
        if len(self.int8_layers) < _LEAST_SHARE * convolutions:
            found.append(
                f"Only {len(self.int8_layers)} of {convolutions} convolutions are in 8 bits, since more "
                f"would exceed the budget of {self.budget:g}. Raise --budget, or keep the float32 export."
            )
        if before.file_bytes < _LEAST_GAIN * after.file_bytes:
            verdict = "no" if after.file_bytes >= before.file_bytes else "hardly"
            found.append(
                f"The INT8 file is {verdict} smaller than the float32 one: "
                f"{after.file_bytes:,} bytes against {before.file_bytes:,}."
            )
        if self.speed_up < _LEAST_GAIN:
            verdict = "no" if self.speed_up <= 1 else "hardly"
            hint = " The openvino extra usually runs it faster." if after.runtime == "onnxruntime" else ""
            found.append(
                f"INT8 is {verdict} faster than float32 on this machine: "
                f"{after.milliseconds:.2f} ms an image against {before.milliseconds:.2f}.{hint}"
            )
        return found


def budget_for(options: ExportOptions, calibration: Calibration, times: float = 1) -> float:
    """Return the AP50, and the AP, that INT8 may lose: the user's budget, or `times` the usual one."""
    usual = DEFAULT_BUDGET if calibration.labelled else AGREEMENT_BUDGET
    return times * usual if options.budget is None else options.budget


def timed_outcomes(sides: Sequence[tuple[Detector, int, Sequence[float]]], image: Path) -> list[Outcome]:
    """Time some detectors in turn on one image. Each comes with its file's size and its scores."""
    pixels = read_image(image)
    times = median_seconds([partial(detector, pixels) for detector, _, _ in sides], 1.0)
    return [
        Outcome(detector.runtime, 1000 * seconds, size, *scores)
        for (detector, size, scores), seconds in zip(sides, times, strict=True)
    ]
