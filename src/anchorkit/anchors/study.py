"""New anchors, compared with the user's and with the stock ones, and the sentences that say how they do."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from anchorkit.anchors import stock
from anchorkit.anchors.ceiling import prove_ceiling
from anchorkit.anchors.design import CurvePoint, Designer, choose_k
from anchorkit.anchors.matching import Load, head_load
from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.options import StudyOptions
from anchorkit.anchors.paste import HeadAnchors
from anchorkit.anchors.population import Population, read_population
from anchorkit.anchors.scoring import AnchorScore, score
from anchorkit.anchors.targets import ANY, Target
from anchorkit.data import Dataset
from anchorkit.data.reading import read_splits
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.geometry import Anchors, Floats, Resize

# Fit is only loosely tied to mAP, so a small gain in it is no reason to train again.
NOTABLE_GAIN = 0.03
ENOUGH_RECALL = 0.98  # where YOLOv5 keeps the anchors that it has


class ScoredAnchors(NamedTuple):
    """A named set of anchors, with its scores on the boxes designed for and on the validation split."""

    name: str
    anchors: Anchors
    score: AnchorScore
    validation: AnchorScore | None

    @property
    def held_out(self) -> AnchorScore:
        """The validation score if there is one, since anchors flatter the boxes they were fitted to."""
        return self.validation or self.score


@dataclass(frozen=True)
class Study:
    """What `study_anchors` finds.

    `contenders` holds every set that was scored, with the new anchors first. `unbanded_iou` is the mean IoU
    that as many anchors reach if the heads' bands of sizes are ignored.
    """

    anchors: Anchors
    target: Target
    population: Population
    images: int
    paste: str
    contenders: tuple[ScoredAnchors, ...]
    load: Load
    unbanded_iou: float | None
    curve: tuple[CurvePoint, ...]
    why_k: str | None
    ceiling: float | None

    @property
    def score(self) -> AnchorScore:
        return self.contenders[0].score

    @property
    def baseline(self) -> ScoredAnchors:
        """The user's present anchors or, if those are unknown, the stock YOLO set nearest in number."""
        others = self.contenders[1:-1]
        if others[0].name == "pasted" or self.target.current is not None:
            return others[0]
        return min(others, key=lambda other: abs(len(other.anchors) - len(self.anchors)))

    @property
    def good_enough(self) -> bool:
        """Whether the baseline fits so nearly as well that the new anchors are not worth the change."""
        before, after = self.baseline.held_out, self.contenders[0].held_out
        enough_recall = before.recall >= min(ENOUGH_RECALL, after.recall - 0.005)
        return enough_recall and after.mean_iou - before.mean_iou < NOTABLE_GAIN

    @property
    def verdict(self) -> str:
        old, new = self.baseline, self.contenders[0]
        before, after = old.held_out, new.held_out
        gain = after.mean_iou - before.mean_iou
        change = f"{'add' if gain >= 0 else 'lose'} {100 * abs(gain):.1f} points of mean IoU"
        if len(new.anchors) != len(old.anchors):
            change += f" with {len(new.anchors)} against {len(old.anchors)}"
        where = "on validation, " if new.validation else ""
        if self.good_enough:
            return f"The {old.name} anchors are good enough: {where}the new ones {change}."
        if after.recall - before.recall > 0.001:
            change += f", and take best possible recall from {before.recall:.1%} to {after.recall:.1%}"
        return f"The new anchors are worth trying in place of the {old.name} ones: {where}they {change}."

    @property
    def basis(self) -> str:
        """A phrase that says which boxes the scores are means over."""
        resize = self.population.resize
        zooms = self.population.zooms
        text = f"{counted(self.score.boxes, 'box')} in {counted(self.images, 'image')}, at {resize}"
        if zooms != (1,):
            low, high = round(min(zooms) * resize.side), round(max(zooms) * resize.side)
            text += f", over training sizes {low} to {high}"
        return f"{text}, each class weighing the same" if self.population.balance else text

    @property
    def ceiling_text(self) -> str | None:
        if self.ceiling is None:
            return None
        rounded_up = math.ceil(self.ceiling * 10_000) / 10_000
        k = len(self.anchors)
        reached = self.score.mean_iou
        return f"Proved: no {k} anchors can exceed {rounded_up:.2%} mean IoU; these reach {reached:.2%}."

    @property
    def head_notes(self) -> list[str]:
        load = self.load
        boxes = self.score.boxes
        notes = [f"Matching: {self.target.rule.text}."]
        if self.target.write is ANY.write:
            notes.append("These figures are for one head, as in YOLOv2. For others, use --for or --cfg.")
        if self.unbanded_iou is not None:
            cost = max(0, 100 * (self.unbanded_iou - self.score.mean_iou))
            notes.append(
                f"Each head's anchors are for its own band of sizes. That costs {cost:.1f} points of "
                f"mean IoU: --heads rank reaches {self.unbanded_iou:.1%}."
            )
        if lost := sum(head.collisions for head in load.heads):
            notes.append(f"{_boxes(lost, boxes)} lost to another that wants the same cell and anchor.")
        if load.unmatched:
            notes.append(f"{_boxes(load.unmatched, boxes)} matched by no anchor.")
        if load.too_small:
            remedy = "tile the images"
            if load.better_size:
                remedy = f"at --size {load.better_size}, nine in ten of them would do"
            thin = f"with a side under {load.smallest_side:g} pixels"
            notes.append(f"{_boxes(load.too_small, boxes)} too small, {thin}: {remedy}.")
        return notes


def run_study(dataset: Dataset, designer: Designer, k: int | str | None, options: StudyOptions) -> Study:
    """Design anchors for the dataset, score them beside others, and count what each head gets."""
    population = designer.population
    target = designer.target
    pasted = None if options.compare is None else _pasted(options.compare, options.compare_unit, target)
    labelled = len(dataset.names)
    classes = labelled if options.set_classes else target.classes or labelled
    if classes != labelled:
        notices.warning(f"{target.name} has {classes} classes, and the data {labelled}. See --set-classes.")
    if flagged := int((dataset.difficult | dataset.crowd).sum()):
        notices.info(f"Left out {counted(flagged, 'box')} marked difficult or crowd.")

    count = designer.parse_k(k)
    points = designer.curve(classes, count) if count is None or options.curve or options.report else []
    count, why_k = choose_k(points) if count is None else (count, None)
    target = target.for_k(count)
    anchors = designer.design(count)
    unbanded_iou = None
    if len(target.strides) > 1 and designer.bands:
        unbanded = replace(designer, bands=False, uneven=False).design(count)
        unbanded_iou = IOU.mean(population.shapes, unbanded.shapes)
    validation = _validation(dataset, population.resize, options)
    return Study(
        anchors=anchors,
        target=target,
        population=population,
        images=len(dataset),
        paste=target.write(HeadAnchors(anchors, target.strides, classes)),
        contenders=tuple(
            ScoredAnchors(name, one, score(population, one), score(validation, one) if validation else None)
            for name, one in _sets_to_score(anchors, pasted, target, designer.file is not None).items()
        ),
        load=head_load(population, anchors, target.strides, target.rule),
        unbanded_iou=unbanded_iou,
        curve=tuple(points),
        why_k=why_k,
        ceiling=prove_ceiling(population.shapes, count) if options.certify else None,
    )


def _pasted(text: str, unit: str | None, target: Target) -> Floats:
    """Return pasted anchors in input pixels. The unit is never guessed from how large the numbers are."""
    if target.ratios and unit is None:
        return stock.parse_grid(text, even_sides=target.even_sides)
    shapes = stock.parse_anchors(text)
    unit = unit or ("cells" if target.cells else "pixels")
    notices.info(f"The pasted anchors are taken as {unit}; --compare-unit changes that.")
    return shapes * (max(target.strides) if unit == "cells" else 1)


def _sets_to_score(
    new: Anchors, pasted: Floats | None, target: Target, from_file: bool
) -> dict[str, Anchors]:
    """Return the new anchors first, then those that the user has now, then the stock sets."""
    yolo = {"stock YOLOv2": stock.YOLOV2, "stock YOLOv3": stock.YOLOV3}
    own = "current" if from_file else f"stock {target.name}"
    own = next((name for name, shapes in yolo.items() if shapes is target.current), own)
    sets = {"pasted": pasted, own: target.current, **yolo}
    others = {name: Anchors(shapes, new.resize) for name, shapes in sets.items() if shapes is not None}
    return {"new": new, **others, "Faster R-CNN": stock.FASTER_RCNN}


def _validation(dataset: Dataset, resize: Resize, options: StudyOptions) -> Population | None:
    """Return the validation split's boxes, unless they were designed for. A fault in it is only a warning."""
    source = dataset.source
    if source is None or "val" not in source.splits or dataset.split in ("val", "trainval", "all"):
        return None
    try:
        return read_population(read_splits(source, ["val"], skip_bad=True), resize, options)
    except AnchorkitError as error:
        notices.warning(f"Not scoring on the validation split: {error.message}.")
        return None


def _boxes(count: int, total: int) -> str:
    return f"{counted(count, 'box')} ({count / total:.1%}) {'is' if count == 1 else 'are'}"
