"""A proved upper bound on the mean IoU of any k anchors. `docs/ceiling.md` gives the argument.

For any prices λ on the boxes, no k anchors score more than Σ w·λ + k·max over a of G(a), where
G(a) = Σ w·max(0, IoU(box, a) − λ) is what anchor a gains. Finding good prices is a heuristic, and
affects only how tight the bound is. The proof is `bound_gain`, which covers every real-valued
anchor, on the shapes themselves.
"""

import math

import numpy as np

from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.search import Search
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import Floats, shape_iou

# Covers shapes held as float32 (IoU moves by under 2.4e-7) and float64's rounding in the sums.
_ROUNDING = 1e-6
_PRICE_BINS = 6_000
_CANDIDATES = 4_000
_PRICE_ROUNDS = 1_500
_TOLERANCE = 3e-4  # how far above the prices' own bound the proof may stop
_WORK_A_DOUBLING = 200_000_000  # shapes visited, after which the tolerance doubles


def prove_ceiling(shapes: Shapes, k: int) -> float:
    """Return a mean IoU that no k anchors exceed. The search for good ones only helps to find the prices."""
    if k >= len(shapes.wh):
        return 1.0
    prices, likely = find_prices(shapes, Search()(shapes, k))
    gain = bound_gain(shapes, prices, likely, _TOLERANCE / k)
    return min(1.0, float((shapes.weights * prices).sum() + k * gain + _ROUNDING))


def find_prices(shapes: Shapes, anchors: Floats) -> tuple[Floats, Floats]:
    """Return a price for each shape, and anchors that gain much at those prices.

    Descends the bound on binned shapes and a finite set of candidates, with the maximum softened.
    A shape's price rises while more than one of the k likeliest anchors would pay it.
    """
    k = len(anchors)
    points, owners = shapes.bins(_PRICE_BINS)
    candidates = np.vstack([anchors, points.binned(_CANDIDATES).wh])
    fits = shape_iou(candidates.astype(np.float32), points.wh.astype(np.float32))
    weights = points.weights.astype(np.float32)
    prices = 0.9 * fits[:k].max(axis=0)
    velocity = np.zeros_like(prices)
    for round_ in range(_PRICE_ROUNDS):
        softness = 0.01 * 0.03 ** (round_ / _PRICE_ROUNDS)
        if round_ % 15 == 0:  # between these, only the leading candidates are watched
            everyone = _gains(fits, prices, weights)
            watched = fits[np.argsort(-everyone)[: max(200, len(fits) // 6)]]
        gains = k * _gains(watched, prices, weights)
        shares = np.exp((gains - gains.max()) / softness)
        rows = np.flatnonzero(shares > 1e-3)
        buyers = k * (shares[rows] / shares[rows].sum()) @ (watched[rows] > prices).astype(np.float32)
        velocity = 0.8 * velocity + 0.2 * softness * (buyers - 1)
        prices = np.clip(prices + velocity, 0, 1)
    return prices[owners].astype(np.float64), candidates[np.argsort(-everyone)[:100]]


def _gains(fits: Floats, prices: Floats, weights: Floats) -> Floats:
    blocks = [np.maximum(fits[start : start + 16], prices) @ weights for start in range(0, len(fits), 16)]
    return np.concatenate(blocks) - prices @ weights


def bound_gain(shapes: Shapes, prices: Floats, likely: Floats, tolerance: float) -> float:
    """Return an upper bound on G over all anchors, by branch and bound on rectangles of width and height.

    An anchor outside the shapes' own range is no better than the nearest one inside it. A rectangle is
    set aside once its bound is within `tolerance` of a gain that some anchor reaches, as one of `likely` may.
    """
    reached = max(
        float((shapes.weights * np.maximum(IOU.best(shapes.wh, one[None]) - prices, 0)).sum())
        for one in likely
    )
    table = np.vstack([shapes.wh.T, prices, shapes.weights])
    pending = [(shapes.wh.min(axis=0), shapes.wh.max(axis=0), table)]
    highest = 0.0
    work = 0
    while pending:
        low, high, table = pending.pop()
        work += table.shape[1] + 500
        bound, at_centre, table = _bound_rectangle(low, high, table)
        reached = max(reached, at_centre)
        if bound <= reached + tolerance * 2 ** (work // _WORK_A_DOUBLING):
            highest = max(highest, bound)
            continue
        axis = np.arange(2) == np.argmax(high / low)
        middle = np.sqrt(low * high)
        pending += [(low, np.where(axis, middle, high), table), (np.where(axis, middle, low), high, table)]
    return highest


def _bound_rectangle(low: Floats, high: Floats, table: Floats) -> tuple[float, float, Floats]:
    """Return a bound on G in the rectangle, G at its centre, and the shapes that can add to G there.

    `table` has four rows: width, height, price and weight.
    """
    # IoU falls as either side moves away from the box's, so a box's best anchor here is itself, clamped.
    clamped = np.clip(table[:2], low[:, None], high[:, None])
    surplus = _iou(table[0], table[1], *clamped) - table[2]
    paying = surplus > 0
    table, clamped = table.compress(paying, axis=1), clamped.compress(paying, axis=1)
    width, height, prices, weights = table
    separately = float(surplus[paying] @ weights)

    # Away from its kinks, IoU bends down by at most 1/8 in either log side. So, up to `bend`, it is
    # convex in each, and the sum peaks at a corner. A side with its kink here is held at its best.
    bend = np.square(np.log(high / low)).sum() / 64
    widths = np.where(clamped[0] == width, width, [[low[0]], [high[0]]])
    heights = np.where(clamped[1] == height, height, [[low[1]], [high[1]]])
    at_corners = np.maximum(_iou(width, height, widths[:, None], heights) + (bend - prices), 0) @ weights

    centre = [math.sqrt(side) for side in low * high]
    at_centre = float(np.maximum(_iou(width, height, *centre) - prices, 0) @ weights)
    return min(separately, at_corners.max()), at_centre, table


def _iou(width: Floats, height: Floats, other_width: Floats | float, other_height: Floats | float) -> Floats:
    """Compute `shape_iou` element by element."""
    shared = np.minimum(width, other_width) * np.minimum(height, other_height)
    return shared / (width * height + other_width * other_height - shared)
