"""Whether new anchors help, by short trainings that differ in nothing else."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import numpy as np

from anchorkit.anchors.heads import deal_by_rank, join_heads
from anchorkit.anchors.options import TrialOptions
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
from anchorkit.models import MODELS, resolve_model
from anchorkit.options import documents
from anchorkit.training.results import Run
from anchorkit.workflows.train import train

# Student's t for a two-sided 95% interval, by the number of pairs.
_T = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26}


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
        outcome = f"The new anchors {'help' if self.gain > 0 else 'hurt'}."
        if abs(self.gain) <= self.margin:
            outcome = "The difference is within noise."
        return (
            f"Trained {self.model} at {self.size}, {len(self.new)} times each way, for {self.epochs} epochs: "
            f"AP {mean(self.new):.3f} with the new anchors, {mean(self.old):.3f} with the {self.rival} ones "
            f"({100 * self.gain:+.1f} ± {100 * self.margin:.1f} points). {outcome}"
        )


@documents(TrialOptions)
def trial_anchors(study: Study, data: Dataset, **options: Any) -> Trial:
    """Find out whether a study's anchors help, by training with them and with the old ones.

    The model is `cfg`, or else the built-in one with the study's heads. Only the study's classes are learnt
    and scored, and the two runs of a pair see the same pictures. A first, shorter run finds how many epochs
    fit the time.

    Args:
        study: What `study_anchors` returned.
        data: The dataset that was studied. It needs a validation split.
        **options: The fields of `TrialOptions`. `time` may also be a number of seconds.

    Returns:
        Each seed's AP with the `new` and the `old` anchors, the mean `gain`, its `margin` and a `verdict`.

    Example:
        >>> data = anchorkit.read_dataset("runs/demo/data")
        >>> study = anchorkit.study_anchors(data, cfg="runs/demo/run")
        >>> trial = anchorkit.trial_anchors(study, data, cfg="runs/demo/run", time="5m")
    """
    chosen = TrialOptions.parse(**options)
    seconds = parse_duration(chosen.time)
    resize = study.anchors.resize
    model, new, old = _model_and_anchors(study, chosen.cfg)
    class_ids = np.unique(study.population.class_ids)
    validation = find_validation(data, None, chosen.skip_bad)
    if validation is None or not np.isin(validation.cleaned().class_ids, class_ids).any():
        raise AnchorkitError(
            "a trial needs a validation split with boxes of its classes",
            "Make one with `anchorkit convert --val-share 0.2`.",
        )
    training = data.select_boxes(np.isin(data.class_ids, class_ids))
    names = {data.names[i] for i in class_ids}
    shared: dict[str, Any] = {"model": model, "size": resize.size, "resize": resize.mode, "overwrite": True}
    shared |= {"skip_bad": chosen.skip_bad, "unlabelled": chosen.unlabelled}
    with tempfile.TemporaryDirectory() as scratch:

        def run(anchors: Anchors, pair: int, **length: Any) -> Run:
            done = train(training, scratch, anchors=anchors, seed=chosen.seed + pair, **shared, **length)
            if done.interrupted:
                raise KeyboardInterrupt
            return done

        scores = list[float]()
        notices.addFilter(only_ours := lambda record: record.module == "trial")
        try:
            epochs = max(1, round(4 * run(new, 0, time=seconds / (8 * chosen.pairs + 1)).epochs))
            for number in range(2 * chosen.pairs):
                metrics = run((new, old)[number % 2], number // 2, epochs=epochs).metrics
                assert metrics is not None
                scores.append(mean([ap for name, ap in metrics.classes_ap.items() if name in names] or [0]))
                notices.info(f"Trial {number + 1} of {2 * chosen.pairs}: AP {scores[-1]:.3f}")
        finally:
            notices.removeFilter(only_ours)
    by_anchors = tuple(scores[::2]), tuple(scores[1::2])
    return Trial(Path(model).name, str(resize.size), epochs, study.baseline.name, *by_anchors)


def _model_and_anchors(study: Study, cfg: PathLike | None) -> tuple[PathLike, Anchors, Anchors]:
    """Return the model to train, and the new and the old anchors for its heads."""
    resize = study.anchors.resize
    strides = study.target.strides
    shapes = study.baseline.anchors.shapes
    darknet = cfg if cfg and not is_yaml(cfg) else None
    model = darknet or _built_in_with(strides)
    if model is None or resize.mode not in RESIZE_MODES or study.target.ratios:
        message = f"no built-in model has the heads of {study.target.name}"
        raise AnchorkitError(message, "Give a Darknet --cfg.")
    if study.baseline.name != "current":
        old = join_heads(deal_by_rank(shapes[by_area(shapes)], strides), resize)
    elif darknet:
        old = resolve_model(darknet).network().with_resize(resize).anchors
    else:  # a YAML has a row a head, which need not be in order of area
        old = join_heads(np.array_split(shapes, len(strides)), resize)
    # A built-in model has its coarsest head first.
    order = range(len(strides)) if darknet else np.argsort(strides)[::-1].tolist()
    new, old = (replace(one, masks=tuple(one.masks[head] for head in order)) for one in (study.anchors, old))
    return model, new, old


def _built_in_with(strides: tuple[float, ...]) -> str | None:
    """Return the first network of our own whose heads have these strides."""
    for name, row in MODELS.items():
        if not row.published and sorted(head.mean_stride for head in row.build(1).heads) == sorted(strides):
            return name
    return None
