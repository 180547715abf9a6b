"""`detector map`"""

from dataclasses import dataclass, replace

import numpy as np

from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.darknet.detecting import detector_for
from anchorkit.data import Dataset, require_images
from anchorkit.data.reading import settle_unlabelled
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.evaluation.greedy import all_points, at_recalls, match
from anchorkit.evaluation.labels import without_repeats
from anchorkit.evaluation.result import counted_classes
from anchorkit.geometry import Size
from anchorkit.network import Model
from anchorkit.progress import tracked

_THRESHOLD = 0.005
_NOMINAL = Size(10_000, 10_000)


@dataclass(frozen=True)
class Scoring:
    """`threshold` is only for the counts of true and false. With 0 `points`, AP is the curve's whole area."""

    iou: float = 0.5
    threshold: float = 0.25
    points: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.iou < 1 and 0 <= self.threshold <= 1):
            raise AnchorkitError("-thresh or -iou_thresh is out of range", "Give a number from 0 to 1.")
        if not (self.points == 0 or 2 <= self.points <= 10_001):
            raise AnchorkitError(
                f"-points is {self.points}", "Give 0 for the whole curve, or such as 11 or 101."
            )


def read_truth(
    data: DataFile, names: tuple[str, ...], key: str, *, skip_bad: bool, unlabelled: str | None
) -> Dataset:
    """The list under `key`, with the boxes of any parallel `difficult` list as difficult ones."""
    listed = ImageList(data.file(key), names)
    written = require_images(listed.dataset(skip_bad=skip_bad), skip_bad=skip_bad)
    truth = without_repeats(written)
    if repeats := len(written.xyxy) - len(truth.xyxy):
        notices.warning(
            f"Left out {counted(repeats, 'repeated label')}, which Darknet would count as missed."
        )
    counted_classes(truth, np.bincount(truth.class_ids))
    if not data.text("difficult", ""):
        return settle_unlabelled(truth, unlabelled)
    hard = ImageList(data.file("difficult"), names, _NOMINAL).dataset(skip_bad=False)
    if len(hard) != len(truth):
        raise data.error(
            "difficult", f"lists {len(hard):,} images, not {len(truth):,}", f"Match {key} line by line."
        )
    xyxy = hard.xyxy * np.tile(truth.sizes / _NOMINAL, 2)[hard.image_ids]
    hard = replace(hard, xyxy=xyxy, difficult=np.ones(len(xyxy), bool))
    return settle_unlabelled(truth.with_boxes_of(hard), unlabelled)


def measure(model: Model, truth: Dataset, scoring: Scoring) -> tuple[float, str]:
    """The mAP, and Darknet's report of it."""
    detector = detector_for(model, _THRESHOLD)
    found = detector.batch(image.path or "" for image in tracked(truth.images, "detecting"))
    outcomes = match("darknet", truth, found, scoring.iou)
    levels = np.arange(scoring.points) / max(1, scoring.points - 1)
    confident, total = outcomes.scores > scoring.threshold, int(outcomes.truths.sum())
    true, false = (
        np.bincount(outcomes.class_ids[confident & kind], minlength=len(model.names))
        for kind in (outcomes.true, ~outcomes.true)
    )
    lines, scores = [f"\n detections_count = {len(outcomes.scores)}, unique_truth_count = {total}  "], []
    for index, name in enumerate(model.names):
        curve = outcomes.curve(index)
        scores.append(at_recalls(*curve, levels) if scoring.points else all_points(*curve))
        counts = f"(TP = {true[index]}, FP = {false[index]})"
        lines.append(f"class_id = {index}, name = {name}, ap = {scores[-1]:.2%}   \t {counts} ")
    hits, shots, mean = true.sum(), max(1, confident.sum()), float(np.mean(scores))
    overlap, at = (
        100 * outcomes.overlaps[confident & outcomes.true].sum() / shots,
        f"for conf_thresh = {scoring.threshold:.2f}",
    )
    f1 = 2 * hits / (confident.sum() + total)
    used = f"{scoring.points} Recall-points" if scoring.points else "Area-Under-Curve for each unique Recall"
    lines += [
        f"\n {at}, precision = {hits / shots:.2f}, recall = {hits / total:.2f}, F1-score = {f1:.2f} ",
        f" {at}, TP = {hits}, FP = {false.sum()}, FN = {total - hits}, average IoU = {overlap:.2f} % ",
        f"\n IoU threshold = {100 * scoring.iou:2.0f} %, used {used} ",
        f" mean average precision (mAP@{scoring.iou:.2f}) = {mean:f}, or {100 * mean:.2f} % ",
    ]
    return mean, "\n".join(lines)
