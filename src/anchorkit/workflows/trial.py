"""Whether new anchors help, by short trainings that differ in nothing else."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from anchorkit.anchors.heads import deal_by_rank, join_heads
from anchorkit.anchors.shapes import by_area
from anchorkit.anchors.study import Study
from anchorkit.anchors.yolov5_file import is_yaml
from anchorkit.data import Dataset
from anchorkit.data.validation import find_validation
from anchorkit.duration import parse_duration
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike
from anchorkit.geometry import Anchors
from anchorkit.geometry.resize import RESIZE_MODES
from anchorkit.models import resolve_model
from anchorkit.training.results import Run
from anchorkit.workflows.train import train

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
    skip_bad: bool = False,
    unlabelled: str | None = None,
) -> Trial:
    """Train `cfg`, or the built-in model with the study's heads, with its new anchors and with the old.

    Only the study's classes are learnt and scored. The two runs of a pair see the same pictures.
    A first, shorter run finds the epochs that fit `time`.
    """
    if pairs not in _T:
        raise AnchorkitError(f"a trial cannot have {pairs} pairs", f"Give from 2 to {max(_T)}.")
    seconds, resize = parse_duration(time), study.anchors.resize
    model, new, rival = _sides(study, cfg)
    class_ids = np.unique(study.population.class_ids)
    validation = find_validation(data, None, skip_bad)
    if validation is None or not np.isin(validation.cleaned().class_ids, class_ids).any():
        raise AnchorkitError(
            "a trial needs a validation split with boxes of its classes",
            "Make one with `anchorkit convert --val-share 0.2`.",
        )
    training, names = (
        data.select_boxes(np.isin(data.class_ids, class_ids)),
        {data.names[i] for i in class_ids},
    )
    with tempfile.TemporaryDirectory() as scratch:

        def run(anchors: Anchors, number: int, **length: Any) -> Run:
            done = train(
                training,
                scratch,
                model=model,
                anchors=anchors,
                size=resize.size,
                resize=resize.mode,
                seed=seed + number,
                skip_bad=skip_bad,
                unlabelled=unlabelled,
                overwrite=True,
                **length,
            )
            if done.interrupted:
                raise KeyboardInterrupt
            return done

        scores = list[float]()
        notices.addFilter(only_ours := lambda record: record.module == "trial")
        try:
            epochs = max(1, round(4 * run(new, 0, time=seconds / (8 * pairs + 1)).epochs))
            for number in range(2 * pairs):
                metrics = run((new, rival)[number % 2], number // 2, epochs=epochs).metrics
                assert metrics is not None
                scores.append(mean([ap for name, ap in metrics.classes_ap.items() if name in names] or [0]))
                notices.info(f"Trial {number + 1} of {2 * pairs}: AP {scores[-1]:.3f}")
        finally:
            notices.removeFilter(only_ours)
    by_anchors = tuple(scores[::2]), tuple(scores[1::2])
    return Trial(Path(model).name, str(resize.size), epochs, study.incumbent.name, *by_anchors)


def _sides(study: Study, cfg: PathLike | None) -> tuple[PathLike, Anchors, Anchors]:
    """The model to train, and the new and the old anchors for its heads."""
    resize, strides, old = study.anchors.resize, study.target.strides, study.incumbent.anchors.shapes
    darknet = cfg if cfg and not is_yaml(cfg) else None
    model = darknet or _MODELS.get(tuple(sorted(map(int, strides))))
    if model is None or resize.mode not in RESIZE_MODES or study.target.ratios:
        raise AnchorkitError(
            f"no built-in model has the heads of {study.target.name}", "Give a Darknet --cfg."
        )
    if study.incumbent.name != "current":
        rival = join_heads(deal_by_rank(old[by_area(old)], strides), resize)
    elif darknet:
        rival = resolve_model(darknet).network().with_resize(resize).anchors
    else:  # a YAML has a row a head, which need not be in order of area
        rival = join_heads(np.array_split(old, len(strides)), resize)
    # A built-in model has its coarsest head first.
    order = range(len(strides)) if darknet else np.argsort(strides)[::-1].tolist()
    new, rival = (
        replace(one, masks=tuple(one.masks[head] for head in order)) for one in (study.anchors, rival)
    )
    return model, new, rival
