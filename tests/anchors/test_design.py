import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorkit import AnchorkitError, design_anchors, read_dataset, score_anchors
from anchorkit.anchors.heads import design_for_network
from anchorkit.anchors.objectives import OBJECTIVES
from anchorkit.anchors.options import METHODS
from anchorkit.anchors.population import Population
from anchorkit.models import MODELS
from benchmarks.anchors_quality import SETS
from tests.helpers import voc_folder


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


def test_outliers_do_not_blur_a_tight_cluster():
    sizes = np.vstack(
        [50 * np.exp(np.random.default_rng(0).normal(0, 0.03, (20_000, 2))), [[0.1, 0.1], [400, 400]]]
    )
    best, by_kmeans = (
        score_anchors(sizes, design_anchors(sizes, 9, method=m)).mean_iou for m in ("best", "kmeans")
    )
    assert best >= by_kmeans


@pytest.mark.parametrize("seed", range(4))
def test_the_default_matches_exhaustive_search(seed):
    sizes = boxes(7, seed)
    grid = list(itertools.product(sizes[:, 0], sizes[:, 1]))
    exhaustive = max(score_anchors(sizes, pair).mean_iou for pair in itertools.combinations(grid, 2))
    assert score_anchors(sizes, design_anchors(sizes, 2)).mean_iou > exhaustive - 1e-3


@pytest.mark.parametrize("name", SETS)
def test_real_boxes_reach_the_best_known(shared, name):
    data, known = read_dataset(shared / SETS[name].path, "all"), SETS[name]
    for k, best_known in known.best.items():
        assert 100 * score_anchors(data, design_anchors(data, k)).mean_iou > best_known - 0.1
    assert (
        100 * score_anchors(data, design_anchors(data, 9, objective="ratio")).fitness >= known.yolov5_fitness
    )


def test_yolov5s_measures_by_hand():
    # The best ratios are 1, 1/2, 1/4 (which does not match) and 1/10.
    score = score_anchors([[10, 10], [20, 15], [40, 10], [100, 200]], "10,10, 10,20")
    assert (score.fitness, score.recall) == (1.5 / 4, 0.5)
    assert {size: fit.boxes for size, fit in score.by_size.items()} == {"small": 3, "large": 1}


def test_each_objective_wins_on_its_own_measure():
    sizes = boxes(2000)
    by_iou, by_ratio = (score_anchors(sizes, design_anchors(sizes, 3, objective=name)) for name in OBJECTIVES)
    assert by_iou.mean_iou > by_ratio.mean_iou
    assert by_ratio.fitness > by_iou.fitness


@pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=list(OBJECTIVES))
def test_slopes_are_the_gradients(objective):
    wh, anchor = boxes(50), np.array([[51.03, 47.07]])
    fit = objective.fit(anchor, wh)[0]
    numeric = [(objective.fit(anchor * np.exp(1e-7 * axis), wh)[0] - fit) / 1e-7 for axis in np.eye(2)]
    assert objective.slope(anchor.T, wh.T, fit) == pytest.approx(np.array(numeric), abs=1e-5)


def test_whole_pixels_are_at_least_as_good_as_rounding():
    sizes = boxes(2000) / 14
    whole = design_anchors(sizes, 6, whole_pixels=True).shapes
    assert (whole == whole.round()).all()
    assert (
        score_anchors(sizes, whole).mean_iou
        >= score_anchors(sizes, design_anchors(sizes, 6).shapes.round()).mean_iou
    )


def test_a_range_of_sizes_counts_each_box_at_each():
    sizes = boxes(300)
    spread = np.vstack([sizes * side / 416 for side in range(320, 609, 32)])
    anchors = design_anchors(sizes, 4, multi_scale="320-608")
    assert anchors.shapes == pytest.approx(design_anchors(spread, 4).shapes, rel=0.02)
    assert score_anchors(sizes, anchors, multi_scale=(320, 608)).mean_iou == pytest.approx(
        score_anchors(spread, anchors).mean_iou
    )


def test_chosen_classes_and_equal_weights(tmp_path):
    rows = [("ant", x, 0, x + 10, 10) for x in range(9)] + [("cow", 0, 0, 90, 90), ("elk, old", 0, 0, 90, 90)]
    data = read_dataset(voc_folder(tmp_path, {"a": rows}, (416, 416), images=False))

    def best(**options):
        return design_anchors(data, 1, **options).shapes[0, 0]

    assert [
        best(),
        best(balance=True),
        best(classes="COW"),
        best(classes=["elk, old"]),
        best(classes="0,1"),
    ] == [10, 90, 90, 90, 10]
    assert score_anchors(data, [[90, 90]], balance=True).mean_iou == pytest.approx((2 + 1 / 81) / 3)


def test_auto_finds_the_number_of_clusters():
    rng = np.random.default_rng(0)
    clusters = np.repeat([[10, 10], [60, 20], [30, 90], [200, 200]], 100, axis=0) * rng.uniform(
        0.97, 1.03, (400, 2)
    )
    assert len(design_anchors(clusters, "auto")) == 4
    assert len(design_anchors([[9, 9]] * 5, "auto")) == 1


def sizes_by_head(wh_px):
    network = MODELS["yolov3-mobile"].build(1)
    designed = designed_for(wh_px, network)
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


def test_thin_boxes_go_to_the_finest_head_however_long():
    network, bars = MODELS["yolov3-mobile"].build(1), [[5, 80], [10, 300], [320, 12]]
    coarse, middle, fine = network.with_heads(anchors=designed_for(bars * 20, network)).heads
    assert fine.anchors == pytest.approx(np.array(bars), rel=0.01)
    assert middle.anchors.min() > 15.9
    assert coarse.anchors.min() > 47.9


@pytest.mark.parametrize("size", ["192x416", "352", "640x224"])
@pytest.mark.parametrize("seed", range(3))
def test_a_head_without_boxes_gets_distinct_anchors_that_fit_the_input(size, seed):
    network, rng = MODELS["yolov3-mobile"].build(1), np.random.default_rng(seed)
    network = network.with_resize(network.resize.override(size))
    bars = rng.permuted(rng.uniform((2, 40), (12, 190), (1 + 30 * seed, 2)), axis=1)
    anchors = designed_for(bars, network).shapes
    assert (anchors <= network.resize.size).all()
    assert len(np.unique(anchors, axis=0)) == 9


def test_an_input_too_small_for_a_band_leaves_that_head_larger_anchors():
    network = MODELS["yolov3-mobile"].build(1)
    network = network.with_resize(network.resize.override(64))
    coarse, *_ = network.with_heads(anchors=designed_for([[20, 20]] * 20, network)).heads
    assert coarse.anchors.min() > 95
    assert len(np.unique(coarse.anchors, axis=0)) == 3


def designed_for(wh_px, network):
    return design_for_network(Population(np.array(wh_px, float), network.resize), network)
