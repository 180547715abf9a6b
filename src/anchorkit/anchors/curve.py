"""How the fit grows with the number of anchors, and where to stop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from anchorkit.anchors.design import Sharing, design, target_for_k
from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.population import Population
from anchorkit.anchors.search import MAX_K, Search
from anchorkit.anchors.targets import Target

WORTHWHILE_GAIN = 0.02  # of mean IoU, for one more anchor
_LONGEST, _FEWEST_POINTS = 12, 4


class CurvePoint(NamedTuple):
    k: int
    mean_iou: float
    head_parameters: int


def curve(
    population: Population,
    target: Target,
    search: Search,
    sharing: Sharing,
    classes: int,
    including: int | None = None,
) -> list[CurvePoint]:
    """A point for each k that the heads can share, up to 12 or a little beyond, and for `including`."""
    step = target.k_step if sharing.uneven else math.lcm(target.k_step, len(target.strides))
    last = min(max(_LONGEST, _FEWEST_POINTS * step), MAX_K)
    fewest = max(step, len(target.strides))
    ks = sorted(target.only or {*range(fewest, last + 1, step), including or fewest})
    points = []
    for k in [k for k in ks if k <= len(population.shapes.wh)] or ks[:1]:
        anchors = design(population, target_for_k(target, k), k, search, sharing)
        points.append(
            CurvePoint(k, IOU.mean(population.shapes, anchors.shapes), target.head_parameters(k, classes))
        )
    return points


def choose_k(points: Sequence[CurvePoint]) -> tuple[int, str]:
    """The k that is best if each anchor must earn `WORTHWHILE_GAIN`, and why, in a sentence."""
    index = max(range(len(points)), key=lambda i: points[i].mean_iou - WORTHWHILE_GAIN * points[i].k)

    def gain(after: int) -> str:
        earlier, later = points[after - 1], points[after]
        each = " each" * (later.k - earlier.k > 1)
        rise = 100 * (later.mean_iou - earlier.mean_iou) / (later.k - earlier.k)
        return f"going from {earlier.k} to {later.k} adds {rise:.1f}{each}"

    steps = [gain(after) for after in (index, index + 1) if 0 < after < len(points)]
    if not steps:
        return points[
            index
        ].k, f"Chose k = {points[index].k}, the only number that fits these boxes and this target."
    rule = f"an anchor must add {100 * WORTHWHILE_GAIN:g} points of mean IoU to earn its parameters"
    return points[index].k, f"Chose k = {points[index].k}: {rule}; {', and '.join(steps)}."
