"""Anchors that maximise the objective itself, which k-means' mean does not.

Many starts climb together on coarse bins; swaps free them from local optima; the best sets are
polished on fine bins. After binning, the cost does not depend on the number of boxes.
"""

import numpy as np

from anchorkit.anchors.objectives import IOU, Objective
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats

COARSE_BINS, FINE_BINS, _FINEST_BINS = 800, 8_000, 60_000
_STARTS = 24
_KEPT = 6
_SWAP_ROUNDS = 3
_MOST_EFFORT = 3


def optimise(
    shapes: Shapes, k: int, rng: np.random.Generator, objective: Objective = IOU
) -> tuple[Floats, int]:
    """Return k×2 anchors for at least k distinct shapes, and the rounds of ascent that they took."""
    if len(shapes.wh) == k:
        return shapes.wh, 0
    spent: list[int] = []

    def ascend(points: Shapes, sets: Floats, rounds: int, step: float) -> tuple[Floats, Floats]:
        spent.append(rounds)
        logs, scores = climb(points, objective, np.log(sets).reshape(len(sets), -1), rounds=rounds, step=step)
        return np.exp(logs).reshape(sets.shape), scores

    finest = shapes.binned(_FINEST_BINS)
    fine = finest.binned(FINE_BINS)
    coarse = fine.binned(COARSE_BINS)
    # Few shapes have many local optima, and are cheap to search for longer.
    effort = min(_MOST_EFFORT, round((COARSE_BINS / len(coarse.wh)) ** 0.5))
    starts = _STARTS * effort
    sets = coarse.wh[rng.choice(len(coarse.wh), (starts, 1), p=coarse.weights)]
    while sets.shape[1] < k:
        sets = _add_anchor(coarse, sets, objective, rng)
    sets, scores = ascend(coarse, sets, 30, 0.1)
    for _ in range(_SWAP_ROUNDS * effort if k > 1 else 0):
        sets, scores = _best_distinct(sets, scores)
        survivors = rng.permuted(np.tile(np.arange(k), (starts, 1)), axis=1)[:, 1:]
        thinned = sets[np.arange(starts)[:, None] % len(sets), survivors]
        swapped, swapped_scores = ascend(coarse, _add_anchor(coarse, thinned, objective, rng), 30, 0.1)
        sets, scores = np.concatenate([sets, swapped]), np.concatenate([scores, swapped_scores])
    sets, scores = ascend(fine, _best_distinct(sets, scores)[0], 50, 0.02)
    return ascend(finest, sets[scores.argmax(), None], 20, 0.005)[0][0], sum(spent)


def to_whole_pixels(shapes: Shapes, anchors: Floats, objective: Objective) -> Floats:
    """Round the anchors, and then move each a pixel at a time for as long as that helps."""
    points = shapes.binned(FINE_BINS)
    anchors = np.maximum(anchors.round(), 1)
    moves = np.array([(across, down) for across in (0, -1, 1) for down in (0, -1, 1)])
    moved = True
    while moved:
        moved = False
        for index in range(len(anchors)):
            others = objective.fit(np.delete(anchors, index, axis=0), points.wh).max(axis=0, initial=0)
            nearby = np.maximum(anchors[index] + moves, 1)
            scores = (np.maximum(objective.fit(nearby, points.wh), others) * points.weights).sum(axis=1)
            if scores.max() > scores[0] + 1e-12:
                anchors[index] = nearby[scores.argmax()]
                moved = True
    return anchors


def _add_anchor(shapes: Shapes, sets: Floats, objective: Objective, rng: np.random.Generator) -> Floats:
    """Give each of s sets one more anchor, drawn from the shapes that it serves badly."""
    need = (shapes.weights * np.maximum(1 - objective.fit(sets, shapes.wh).max(axis=1), 0)).cumsum(axis=1)
    drawn = (need < rng.random((len(sets), 1)) * need[:, -1:]).sum(axis=1)
    return np.concatenate([sets, shapes.wh[drawn, None]], axis=1)


def _best_distinct(sets: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Return the best few sets, passing over any that is the same optimum as a better one."""
    chosen: list[int] = []
    for index in np.argsort(-scores, kind="stable"):
        if (IOU.fit(sets[chosen], sets[index]).max(axis=1).min(axis=1) < 0.92).all():
            chosen.append(index)
        if len(chosen) == _KEPT:
            break
    return sets[chosen], scores[chosen]


def climb(
    shapes: Shapes,
    objective: Objective,
    starts: Floats,
    *,
    rounds: int,
    step: float,
    basis: Floats | None = None,
    bounds: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats]:
    """Run gradient ascent from s×p starts at once. Return the best point that each reaches, and its score.

    A start is the log sides of k anchors, flat, or else p values that a p×2k `basis` maps to those.
    Each value moves by the sign of its gradient, with a step that grows while the sign holds and
    shrinks when it flips (Rprop). That copes with the kinks where an anchor's side equals a box's.
    """
    points = Shapes(np.asfortranarray(shapes.wh, np.float32), shapes.weights.astype(np.float32))
    values = starts.astype(np.float64)
    steps = np.full_like(values, step)
    heading = np.zeros_like(values)
    best = values.copy()
    best_scores = np.full(len(values), -1.0)
    for _ in range(rounds):
        logs = values if basis is None else values @ basis
        sets = np.exp(logs, dtype=np.float32).reshape(len(logs), -1, 2)
        scores, gradient = _evaluate(points, objective, sets)
        better = scores > best_scores
        best[better], best_scores[better] = values[better], scores[better]
        direction = np.sign(gradient if basis is None else gradient @ basis.T)
        turn = direction * heading
        heading = direction
        steps = np.minimum(steps * np.where(turn > 0, 1.2, np.where(turn < 0, 0.5, 1)), 0.5)
        values += direction * steps
        if bounds:
            values = np.clip(values, *bounds)
    return best, best_scores


def _evaluate(shapes: Shapes, objective: Objective, sets: Floats) -> tuple[Floats, Floats]:
    """Return each set's score, and its gradient in the log sides. A box moves only its best anchor."""
    count, k, _ = sets.shape
    fits = objective.fit(sets, shapes.wh)
    best = fits.max(axis=1)
    # An argmax across rows, several times faster than NumPy's own along this axis.
    owners = ((fits == best[:, None]) * np.arange(k, dtype=np.uint8)[:, None]).max(axis=1)
    slots = (owners + k * np.arange(count)[:, None]).ravel()
    sides = sets.reshape(-1, 2).T.take(slots, axis=1).reshape(2, count, -1)
    pull = shapes.weights * objective.slope(sides, shapes.wh.T[:, None], best)
    gradient = [np.bincount(slots, side.ravel(), count * k) for side in pull]
    scores = (best * shapes.weights).sum(axis=1, dtype=np.float64)
    return scores, np.stack(gradient, axis=1, dtype=np.float64).reshape(count, -1)
