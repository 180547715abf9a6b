"""The proof, against exhaustive search and against dense sampling of what it bounds."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorkit import anchor_ceiling, design_anchors, score_anchors
from anchorkit.anchors.ceiling import _bound_rectangle, bound_gain
from anchorkit.anchors.shapes import Shapes
from anchorkit.geometry import shape_iou


def boxes(count, seed, spread=0.8):
    return np.exp(np.random.default_rng(seed).normal(3, spread, (count, 2)))


def candidates(wh, low, high, steps):
    """An even grid of anchors, with every box's own sides added: that is where the kinks are."""
    axes = [
        np.union1d(np.geomspace(low[i], high[i], steps), np.clip(wh[:, i], low[i], high[i])) for i in (0, 1)
    ]
    return np.array(list(itertools.product(*axes)))


def exhaustive(wh, k):
    """The best mean IoU over every way of grouping the boxes, with each group's anchor from a fine grid."""
    iou = shape_iou(candidates(wh, wh.min(axis=0), wh.max(axis=0), 80), wh)
    best = {members: (iou @ np.array(members)).max() for members in itertools.product((0, 1), repeat=len(wh))}
    groupings = itertools.product(range(k), repeat=len(wh))
    return max(sum(best[tuple(int(g == j) for g in groups)] for j in range(k)) for groups in groupings) / len(
        wh
    )


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_ceiling_is_above_exhaustive_search_and_close_to_it(k, seed):
    wh = boxes(7, seed)
    optimum = exhaustive(wh, k)
    assert optimum <= anchor_ceiling(wh, k) < optimum + 0.02
    assert score_anchors(wh, design_anchors(wh, k)).mean_iou > optimum - 1e-3


def test_two_squares_by_hand():
    # An anchor of area a between 1 and 4 scores (1/a + a/4) / 2, which is 5/8 at either end and less between.
    assert 5 / 8 <= anchor_ceiling([[1, 1], [2, 2]], 1) < 5 / 8 + 2e-3
    assert anchor_ceiling([[1, 1], [2, 2]], 2) == 1


@settings(max_examples=300)
@given(st.integers(0, 10**6), st.integers(1, 30), st.floats(0.001, 2), st.floats(0.001, 2))
def test_no_anchor_in_a_rectangle_beats_its_bound(seed, count, width, height):
    rng = np.random.default_rng(seed)
    wh, prices, weights = boxes(count, seed, 1.5), rng.random(count) ** 3, rng.random(count)
    low = boxes(1, seed + 1)[0]
    high = low * np.exp([width, height])
    gains = np.maximum(shape_iou(candidates(wh, low, high, 25), wh) - prices, 0) @ weights
    assert gains.max() <= _bound_rectangle(low, high, np.vstack([wh.T, prices, weights]))[0] + 1e-12


def test_iou_bends_down_by_at_most_an_eighth():
    step = 1e-3
    for wh in boxes(200, 0, 1.5):
        logs = np.log(wh[0]) + np.concatenate([-np.arange(4000)[::-1], np.arange(4000)]).reshape(2, -1) * step
        for side in logs:  # each side of the kink
            iou = shape_iou(np.column_stack([np.exp(side), np.full(len(side), 20)]), wh[None])[:, 0]
            assert np.diff(iou, 2).min() / step**2 > -1 / 8


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(1, 60))
def test_the_gain_is_bounded_whatever_the_prices(seed, count):
    shapes = Shapes.distinct(boxes(count, seed))
    prices = np.random.default_rng(seed).random(count)
    anchors = candidates(shapes.wh, shapes.wh.min(axis=0) / 2, shapes.wh.max(axis=0) * 2, 100)
    sampled = (np.maximum(shape_iou(anchors, shapes.wh) - prices, 0) @ shapes.weights).max()
    assert sampled - 1e-12 <= bound_gain(shapes, prices, shapes.wh[:1], 1e-4) < sampled + 1e-3
