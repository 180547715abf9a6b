import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorkit import AnchorkitError, design_anchors, read_dataset, score_anchors
from anchorkit.anchors.design import METHODS
from anchorkit.network.architectures import ARCHITECTURES
from anchorkit.workflows.anchors import design_for_network


def boxes(count, seed=0):
    return np.exp(np.random.default_rng(seed).normal(4, 0.7, (count, 2))).round(1)


def test_mean_iou_by_hand():
    assert score_anchors([[10, 10], [20, 10], [40, 40]], [[10, 10], [40, 20]]).mean_iou == pytest.approx(
        2 / 3
    )


def test_kmeans_takes_the_mean_and_the_default_does_better():
    sizes = [[10, 10]] * 3 + [[50, 50]]
    assert design_anchors(sizes, 1, method="kmeans").shapes.tolist() == [[20, 20]]
    assert design_anchors(sizes, 1).shapes.tolist() == [[10, 10]]


def test_iou_distance_heeds_small_boxes_and_euclidean_distance_large_ones():
    sizes = [[2, 2]] * 30 + [[12, 12]] * 30 + [[300, 300], [400, 400]] * 30

    def outcomes(method):
        return [design_anchors(sizes, 3, method=method, seed=seed).shapes[:, 0].tolist() for seed in range(8)]

    assert [2, 12, 350] in outcomes("kmeans")
    assert [7, 300, 400] in outcomes("euclidean")


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_the_boxes_does_not_matter(method):
    sizes = boxes(3000)
    first, second = (design_anchors(rows, 6, method=method).shapes for rows in (sizes, sizes[::-1]))
    assert first.tolist() == second.tolist()
    assert (np.diff(first.prod(axis=1)) >= 0).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("sizes", "k", "count"), [([[9, 9]] * 50, 5, 1), (boxes(3), 9, 3)])
def test_too_few_distinct_shapes(method, sizes, k, count):
    with pytest.raises(AnchorkitError, match=f"only {count} distinct shape"):
        design_anchors(sizes, k, method=method)


@settings(max_examples=25)
@given(st.integers(6, 400), st.integers(1, 6), st.integers(0, 999))
def test_the_default_is_never_below_either_kmeans(count, k, seed):
    sizes = boxes(count, seed)
    best, *others = (score_anchors(sizes, design_anchors(sizes, k, method=m)).mean_iou for m in METHODS)
    assert best >= max(others) - 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_default_matches_exhaustive_search(seed):
    sizes = boxes(7, seed)
    grid = list(itertools.product(sizes[:, 0], sizes[:, 1]))
    exhaustive = max(score_anchors(sizes, pair).mean_iou for pair in itertools.combinations(grid, 2))
    assert score_anchors(sizes, design_anchors(sizes, 2)).mean_iou > exhaustive - 1e-3


@pytest.mark.parametrize(("k", "best_known"), [(5, 0.8509), (9, 0.8841)])
def test_bccd(shared, k, best_known):
    data = read_dataset(shared / "bccd", "all")
    score = score_anchors(data, design_anchors(data, k))
    assert (score.boxes, score.mean_iou) == (4886, pytest.approx(best_known, abs=1e-3))


def sizes_by_head(wh_px):
    network = ARCHITECTURES["yolov3-mobile"].build(1)
    designed = design_for_network(wh_px, network, strict=False)
    assert (np.diff(designed.shapes.prod(axis=1)) >= 0).all()
    return [np.sqrt(head.anchors.prod(axis=1)) for head in network.with_heads(anchors=designed).heads]


@pytest.mark.parametrize(
    "wh_px",
    [
        boxes(2000),
        np.random.default_rng(0).uniform(6, 20, (500, 2)),
        [[200, 300], [250, 250]],
        [[50, 50]] * 9,
    ],
)
def test_each_head_gets_anchors_for_its_own_band(wh_px):
    coarse, middle, fine = sizes_by_head(wh_px)
    assert fine.max() < 33
    assert 31 < middle.min() <= middle.max() < 97
    assert coarse.min() > 95
    assert len({*coarse, *middle, *fine}) > 6
