"""The findings about one set of new anchors, and the sentences that state them."""

import math
from dataclasses import dataclass

from anchorkit.anchors.curve import CurvePoint
from anchorkit.anchors.matching import Load
from anchorkit.anchors.population import Population
from anchorkit.anchors.scoring import AnchorScore
from anchorkit.anchors.targets import ANY, Target
from anchorkit.anchors.verdict import Contender, judge
from anchorkit.errors import counted
from anchorkit.geometry import Anchors


@dataclass(frozen=True)
class Study:
    """`contenders` starts with the new anchors. `unbanded_iou` is what k reach if heads are ignored."""

    anchors: Anchors
    target: Target
    population: Population
    images: int
    paste: str
    contenders: tuple[Contender, ...]
    load: Load
    unbanded_iou: float | None
    curve: tuple[CurvePoint, ...]
    why_k: str | None
    ceiling: float | None

    @property
    def score(self) -> AnchorScore:
        return self.contenders[0].score

    @property
    def incumbent(self) -> Contender:
        """The user's present anchors or, if those are unknown, the stock YOLO set nearest in number."""
        rivals = self.contenders[1:-1]
        if rivals[0].name == "pasted" or self.target.current is not None:
            return rivals[0]
        return min(rivals, key=lambda rival: abs(len(rival.anchors) - len(self.anchors)))

    @property
    def good_enough(self) -> bool:
        return judge(self.incumbent, self.contenders[0]).good_enough

    @property
    def verdict(self) -> str:
        return judge(self.incumbent, self.contenders[0]).text

    @property
    def basis(self) -> str:
        """What the scores are means over."""
        population = self.population
        text = (
            f"{counted(self.score.boxes, 'box')} in {counted(self.images, 'image')}, at {population.resize}"
        )
        if population.zooms != (1,):
            low, high = (
                round(zoom * population.resize.side)
                for zoom in (min(population.zooms), max(population.zooms))
            )
            text += f", over training sizes {low} to {high}"
        return text + ", each class weighing the same" * population.balance

    @property
    def ceiling_text(self) -> str | None:
        if self.ceiling is None:
            return None
        rounded_up = math.ceil(self.ceiling * 10_000) / 10_000
        k, reached = len(self.anchors), self.score.mean_iou
        return f"Proved: no {k} anchors can exceed {rounded_up:.2%} mean IoU; these reach {reached:.2%}."

    @property
    def head_notes(self) -> list[str]:
        load, boxes = self.load, self.score.boxes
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
            remedy = (
                f"at --size {load.better_size}, nine in ten of them would do"
                if load.better_size
                else "tile the images"
            )
            thin = f"with a side under {load.smallest_side:g} pixels"
            notes.append(f"{_boxes(load.too_small, boxes)} too small, {thin}: {remedy}.")
        return notes


def _boxes(count: int, total: int) -> str:
    return f"{counted(count, 'box')} ({count / total:.1%}) {'is' if count == 1 else 'are'}"
