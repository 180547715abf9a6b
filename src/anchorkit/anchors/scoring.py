"""How well a set of anchors fits, overall and by class and size."""

from dataclasses import dataclass, field

import numpy as np

from anchorkit.anchors.objectives import IOU, RATIO
from anchorkit.anchors.population import Population
from anchorkit.anchors.shapes import sizes_of
from anchorkit.geometry import Anchors, Floats, Ints

# COCO's three sizes, here by √area in input pixels.
SIZE_NAMES = "small", "medium", "large"
_SIZE_EDGES = 32, 96


@dataclass(frozen=True)
class Fit:
    """Means over `boxes` boxes of each one's best anchor, with centres aligned.

    `recall` is YOLOv5's best possible recall, the share with an anchor whose sides are both within a
    factor of 4. `fitness` is its mean ratio of sides.
    """

    boxes: int
    mean_iou: float
    recall: float
    fitness: float


@dataclass(frozen=True)
class AnchorScore(Fit):
    by_class: dict[str, Fit] = field(default_factory=dict)
    by_size: dict[str, Fit] = field(default_factory=dict)


def score(population: Population, anchors: Anchors) -> AnchorScore:
    """Score anchors at their own input. Boxes are grouped by size at the population's, so sets compare."""
    wh = population.at(anchors.resize).wh
    zooms = population.zooms
    measures = np.zeros((3, len(wh)))
    for zoom in zooms:
        ratio = RATIO.best(wh, anchors.shapes / zoom)
        measures[0] += IOU.best(wh, anchors.shapes / zoom)
        measures[1] += ratio > 0
        measures[2] += ratio
    measures *= population.weights / len(zooms)

    def by_group(groups: Ints, names: tuple[str, ...]) -> dict[str, Fit]:
        counts = np.bincount(groups)
        mass = np.bincount(groups, population.weights)
        sums = np.column_stack([np.bincount(groups, row) for row in measures])
        return {names[i]: Fit(int(counts[i]), *_tidy(sums[i] / mass[i])) for i in np.flatnonzero(counts)}

    sizes = sizes_of(population.wh)
    return AnchorScore(
        len(wh),
        *_tidy(measures.sum(axis=1)),
        by_class=by_group(population.class_ids, population.dataset.names) if population.dataset else {},
        by_size=by_group(np.sum([sizes >= edge for edge in _SIZE_EDGES], axis=0), SIZE_NAMES),
    )


def _tidy(means: Floats) -> tuple[float, float, float]:
    """Round away the digits that the order of a sum could change."""
    mean_iou, recall, fitness = means.round(9).tolist()
    return mean_iou, recall, fitness
