"""`detector map`: mean average precision, counted and printed as Darknet does."""

from dataclasses import dataclass, replace

import numpy as np

from anchorkit.darknet.arguments import Arguments, Log
from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.darknet.detecting import detector_for, load
from anchorkit.data import Dataset, require_images
from anchorkit.data.reading import settle_unlabelled
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.evaluation.greedy import all_points, at_recalls, match
from anchorkit.evaluation.metrics import counted_classes, without_repeats
from anchorkit.geometry import Size
from anchorkit.network import Model
from anchorkit.progress import tracked

_THRESHOLD = 0.005
_NOMINAL = Size(10_000, 10_000)


@dataclass(frozen=True)
class Scoring:
    """`threshold` is only for the counts of true and false. With 0 `points`, AP is the curve's whole area."""

    iou: float
    threshold: float
    points: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.iou < 1 and 0 <= self.threshold <= 1):
            raise AnchorkitError("-thresh or -iou_thresh is out of range", "Give a number from 0 to 1.")
        if not (self.points == 0 or 2 <= self.points <= 10_001):
            raise AnchorkitError(
                f"-points is {self.points}", "Give 0 for the whole curve, or such as 11 or 101."
            )


def detector_map(given: Arguments, log: Log) -> None:
    scoring = Scoring(given.flags["iou_thresh"], given.flags["thresh"], given.flags["points"])
    data, model = load(given)
    # This command's purpose is Darknet's own score, for which an image without labels is background.
    given.flags["unlabelled"] = given.flags["unlabelled"] or "background"
    truth = read_labels(data, model.names, "valid", given)
    log("\n calculation mAP (mean average precision)...")
    log(measure(model, truth, scoring)[1])


def read_labels(data: DataFile, names: tuple[str, ...], key: str, given: Arguments) -> Dataset:
    """Read the list under `key`. The boxes of a parallel `difficult` list are added as difficult ones."""
    skip_bad = given.flags["skip-bad"]
    listed = ImageList(data.file(key), names)
    written = require_images(listed.dataset(skip_bad=skip_bad), skip_bad=skip_bad)
    truth = without_repeats(written)
    if repeats := len(written.xyxy) - len(truth.xyxy):
        notices.warning(
            f"Left out {counted(repeats, 'repeated label')}, which Darknet would count as missed."
        )
    counted_classes(truth, np.bincount(truth.class_ids))
    if data.text("difficult", ""):
        hard = ImageList(data.file("difficult"), names, _NOMINAL).dataset(skip_bad=False)
        if len(hard) != len(truth):
            problem = f"lists {len(hard):,} images, not {len(truth):,}"
            raise data.error("difficult", problem, f"Match {key} line by line.")
        xyxy = hard.xyxy * np.tile(truth.sizes / _NOMINAL, 2)[hard.image_ids]
        truth = truth.with_boxes_of(replace(hard, xyxy=xyxy, difficult=np.ones(len(xyxy), bool)))
    return settle_unlabelled(truth, given.flags["unlabelled"])


def measure(model: Model, truth: Dataset, scoring: Scoring) -> tuple[float, str]:
    """Return the mAP, and Darknet's report of it."""
    detector = detector_for(model, _THRESHOLD)
    found = detector.batch(image.path or "" for image in tracked(truth.images, "detecting"))
    outcomes = match("darknet", truth, found, scoring.iou)
    levels = np.arange(scoring.points) / max(1, scoring.points - 1)
    confident = outcomes.scores > scoring.threshold
    total = int(outcomes.truths.sum())
    true = np.bincount(outcomes.class_ids[confident & outcomes.true], minlength=len(model.names))
    false = np.bincount(outcomes.class_ids[confident & ~outcomes.true], minlength=len(model.names))
    lines = [f"\n detections_count = {len(outcomes.scores)}, unique_truth_count = {total}  "]
    scores = []
    for index, name in enumerate(model.names):
        curve = outcomes.curve(index)
        scores.append(at_recalls(*curve, levels) if scoring.points else all_points(*curve))
        counts = f"(TP = {true[index]}, FP = {false[index]})"
        lines.append(f"class_id = {index}, name = {name}, ap = {scores[-1]:.2%}   \t {counts} ")
    mean = float(np.mean(scores))
    hits = true.sum()
    kept = max(1, int(confident.sum()))
    overlap = 100 * outcomes.overlaps[confident & outcomes.true].sum() / kept
    at = f"for conf_thresh = {scoring.threshold:.2f}"
    f1 = 2 * hits / (confident.sum() + total)
    used = f"{scoring.points} Recall-points" if scoring.points else "Area-Under-Curve for each unique Recall"
    lines += [
        f"\n {at}, precision = {hits / kept:.2f}, recall = {hits / total:.2f}, F1-score = {f1:.2f} ",
        f" {at}, TP = {hits}, FP = {false.sum()}, FN = {total - hits}, average IoU = {overlap:.2f} % ",
        f"\n IoU threshold = {100 * scoring.iou:2.0f} %, used {used} ",
        f" mean average precision (mAP@{scoring.iou:.2f}) = {mean:f}, or {100 * mean:.2f} % ",
    ]
    return mean, "\n".join(lines)
