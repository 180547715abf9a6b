"""Anchors that maximise mean IoU itself, which k-means' mean does not.

Many starts climb together on coarse bins; swaps free them from local optima; the leaders are
polished on fine bins. After binning, the cost does not depend on the number of boxes.
"""

import numpy as np

from anchorkit.anchors.shapes import Shapes, best_iou
from anchorkit.geometry import Floats, shape_iou

_COARSE_BINS, _FINE_BINS = 600, 6_000
_STARTS, _LEADERS, _SWAP_ROUNDS = 24, 4, 3


def optimise(shapes: Shapes, k: int, rng: np.random.Generator) -> Floats:
    """k×2 anchors for at least k distinct shapes."""
    if len(shapes.wh) == k:
        return shapes.wh
    fine = shapes.binned(max(_FINE_BINS, 20 * k))
    coarse = fine.binned(max(_COARSE_BINS, 10 * k))
    sets = coarse.wh[rng.choice(len(coarse.wh), (_STARTS, 1), p=coarse.weights)]
    while sets.shape[1] < k:
        sets = _add_anchor(coarse, sets, rng)
    sets, scores = _climb(coarse, sets, rounds=30, step=0.1)
    for _ in range(_SWAP_ROUNDS if k > 1 else 0):
        sets, scores = _leaders(sets, scores)
        parents = rng.permuted(np.tile(np.arange(k), (_STARTS, 1)), axis=1)[:, 1:]
        thinned = sets[np.arange(_STARTS)[:, None] % len(sets), parents]
        swapped, swapped_scores = _climb(coarse, _add_anchor(coarse, thinned, rng), rounds=30, step=0.1)
        sets, scores = np.concatenate([sets, swapped]), np.concatenate([scores, swapped_scores])
    sets, _ = _climb(fine, _leaders(sets, scores)[0], rounds=50, step=0.02)
    return max(sets.astype(np.float64), key=lambda anchors: shapes.weights @ best_iou(shapes.wh, anchors))


def _add_anchor(shapes: Shapes, sets: Floats, rng: np.random.Generator) -> Floats:
    """Give each of s sets one more anchor, drawn from the shapes that it serves badly."""
    need = (shapes.weights * (1 - shape_iou(sets, shapes.wh).max(axis=1))).cumsum(axis=1)
    drawn = (need < rng.random((len(sets), 1)) * need[:, -1:]).sum(axis=1)
    return np.concatenate([sets, shapes.wh[drawn, None]], axis=1)


def _leaders(sets: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The best few sets, passing over any that is the same optimum as a better one."""
    chosen: list[int] = []
    for index in np.argsort(-scores, kind="stable"):
        if all(best_iou(sets[index], sets[other]).min() < 0.9 for other in chosen):
            chosen.append(index)
        if len(chosen) == _LEADERS:
            break
    return sets[chosen], scores[chosen]


def _climb(shapes: Shapes, sets: Floats, *, rounds: int, step: float) -> tuple[Floats, Floats]:
    """The best place that each of s×k×2 sets reaches, and its score.

    Each log side moves by the sign of its gradient, with a step that grows while the sign holds
    and shrinks when it flips (Rprop). That copes with the kinks where an anchor's side equals a box's.
    """
    points = Shapes(shapes.wh.astype(np.float32), shapes.weights)
    logs = np.log(sets, dtype=np.float32)
    steps, heading = np.full_like(logs, step), np.zeros_like(logs)
    best, best_scores = logs.copy(), np.zeros(len(sets))
    for _ in range(rounds):
        scores, gradient = _score_and_gradient(points, np.exp(logs))
        better = scores > best_scores
        best[better], best_scores[better] = logs[better], scores[better]
        direction = np.sign(gradient).astype(np.float32)
        turn = direction * heading
        steps *= np.where(turn > 0, 1.2, np.where(turn < 0, 0.5, 1)).astype(np.float32)
        heading = direction
        logs += direction * np.minimum(steps, 0.5, out=steps)
    return np.exp(best), best_scores


def _score_and_gradient(shapes: Shapes, sets: Floats) -> tuple[Floats, Floats]:
    """Each set's mean IoU, and its gradient in the log sides.

    With q the IoU, A the anchor's area and U the union, ∂q/∂ln w = q·((1 + q)·[anchor narrower] − A/U).
    """
    count, k, _ = sets.shape
    iou = shape_iou(sets, shapes.wh)
    owners = (iou.argmax(axis=1) + k * np.arange(count)[:, None]).ravel()
    q = iou.max(axis=1)
    sides = sets.reshape(-1, 2).T[:, owners].reshape(2, count, -1)
    area = sides[0] * sides[1]
    share = area / (area + shapes.wh.prod(axis=1))  # A/U = share·(1 + q)
    pull = shapes.weights * q * (1 + q) * ((sides < shapes.wh.T[:, None]) - share)
    gradient = [np.bincount(owners, side.ravel(), count * k) for side in pull]
    return q @ shapes.weights, np.stack(gradient, axis=1, dtype=np.float64).reshape(sets.shape)
