"""Whether new anchors help, by short trainings that differ in nothing else."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from anchorkit.anchors.heads import deal_by_rank, join_heads
from anchorkit.anchors.shapes import by_area
from anchorkit.anchors.study import Study
from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike
from anchorkit.geometry import Anchors
from anchorkit.geometry.resize import RESIZE_MODES
from anchorkit.network import read_network
from anchorkit.network.store import find_cfg
from anchorkit.workflows.duration import parse_duration
from anchorkit.workflows.run_result import Run
from anchorkit.workflows.train import train
from anchorkit.workflows.validation import find_validation

# Student's t for a two-sided 95% interval, by the number of pairs.
_T = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26}
_MODELS = {(32,): "yolov2-mobile", (8, 16, 32): "yolov3-mobile", (16, 32): "yolov3-tiny"}


@dataclass(frozen=True)
class Trial:
    """Validation AP for each seed, with the `new` anchors and with the `old` ones, which `rival` names."""

    model: str
    size: str
    epochs: int
    rival: str
    new: tuple[float, ...]
    old: tuple[float, ...]

    @property
    def gain(self) -> float:
        return mean(self.new) - mean(self.old)

    @property
    def margin(self) -> float:
        """Half the width of the gain's 95% interval."""
        gains = [new - old for new, old in zip(self.new, self.old, strict=True)]
        return _T[len(gains)] * stdev(gains) / math.sqrt(len(gains))

    @property
    def verdict(self) -> str:
        within = abs(self.gain) <= self.margin
        outcome = (
            "The difference is within noise."
            if within
            else f"The new anchors {'help' if self.gain > 0 else 'hurt'}."
        )
        return (
            f"Trained {self.model} at {self.size}, {len(self.new)} times each way, for {self.epochs} epochs: "
            f"AP {mean(self.new):.3f} with the new anchors, {mean(self.old):.3f} with the {self.rival} ones "
            f"({100 * self.gain:+.1f} ± {100 * self.margin:.1f} points). {outcome}"
        )


def trial_anchors(
    study: Study,
    data: Dataset,
    *,
    cfg: PathLike | None = None,
    time: str | float = "12m",
    pairs: int = 3,
    seed: int = 0,
) -> Trial:
    """Train `cfg`, or the built-in model with the study's heads, with its new anchors and with the old.

    The two runs of a pair see the same pictures. A first, shorter run finds the epochs that fit `time`.
    """
    if pairs not in _T:
        raise AnchorkitError(f"a trial cannot have {pairs} pairs", f"Give from 2 to {max(_T)}.")
    seconds, resize, strides = (
        parse_duration(time),
        study.anchors.resize,
        sorted(study.target.strides, reverse=True),
    )
    model = (
        _MODELS.get(tuple(map(int, reversed(strides))))
        if cfg is None or Path(cfg).suffix in (".yaml", ".yml")
        else cfg
    )
    if model is None or resize.mode not in RESIZE_MODES or study.target.ratios:
        raise AnchorkitError(
            f"no built-in model has the heads of {study.target.name}", "Give a Darknet --cfg."
        )
    if find_validation(data, None, skip_bad=False) is None:
        raise AnchorkitError(
            "a trial needs a validation split", "Make one with `anchorkit convert --val-share 0.2`."
        )
    old = study.incumbent.anchors.shapes
    rival = join_heads(
        deal_by_rank(old[by_area(old)], study.target.strides if model == cfg else strides), resize
    )
    if model == cfg and study.incumbent.name == "current":
        rival = read_network(find_cfg(model)).with_resize(resize).anchors
    masks = study.anchors.masks
    if (
        model != cfg and study.target.strides[0] < study.target.strides[-1]
    ):  # ours have the coarsest head first
        masks = masks[::-1]
    with tempfile.TemporaryDirectory() as scratch:

        def run(anchors: Anchors, number: int, **length: Any) -> Run:
            done = train(
                data,
                scratch,
                model=model,
                anchors=anchors,
                size=resize.size,
                resize=resize.mode,
                seed=seed + number,
                overwrite=True,
                **length,
            )
            if done.interrupted:
                raise KeyboardInterrupt
            return done

        new, scores = Anchors(study.anchors.shapes, resize, masks), list[float]()
        notices.addFilter(only_ours := lambda record: record.module == "trial")
        try:
            epochs = max(1, round(4 * run(new, 0, time=seconds / (8 * pairs + 1)).epochs))
            for number in range(2 * pairs):
                scores.append(run((new, rival)[number % 2], number // 2, epochs=epochs).map or 0)
                notices.info(f"Trial {number + 1} of {2 * pairs}: AP {scores[-1]:.3f}")
        finally:
            notices.removeFilter(only_ours)
    by_anchors = tuple(scores[::2]), tuple(scores[1::2])
    return Trial(Path(model).name, str(resize.size), epochs, study.incumbent.name, *by_anchors)
