"""Gradient ascent on many sets of anchors at once."""

import numpy as np

from anchorkit.anchors.objectives import Objective
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats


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
    """The best place that each of s×p starts reaches, and its score.

    A start is the log sides of k anchors, flat, or else p values that a p×2k `basis` maps to those.
    Each value moves by the sign of its gradient, with a step that grows while the sign holds and
    shrinks when it flips (Rprop). That copes with the kinks where an anchor's side equals a box's.
    """
    points = Shapes(np.asfortranarray(shapes.wh, np.float32), shapes.weights.astype(np.float32))
    values = starts.astype(np.float64)
    steps, heading = np.full_like(values, step), np.zeros_like(values)
    best, best_scores = values.copy(), np.full(len(values), -1.0)
    for _ in range(rounds):
        logs = values if basis is None else values @ basis
        scores, gradient = _evaluate(
            points, objective, np.exp(logs, dtype=np.float32).reshape(len(logs), -1, 2)
        )
        better = scores > best_scores
        best[better], best_scores[better] = values[better], scores[better]
        direction = np.sign(gradient if basis is None else gradient @ basis.T)
        turn, heading = direction * heading, direction
        steps = np.minimum(steps * np.where(turn > 0, 1.2, np.where(turn < 0, 0.5, 1)), 0.5)
        values += direction * steps
        if bounds:
            values = np.clip(values, *bounds)
    return best, best_scores


def _evaluate(shapes: Shapes, objective: Objective, sets: Floats) -> tuple[Floats, Floats]:
    """Each set's score, and its gradient in the log sides: every box pulls on its best anchor."""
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
