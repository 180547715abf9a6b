import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorkit import AnchorkitError, Anchors, Resize, Size
from anchorkit.geometry import pairwise_iou, shape_iou, suppress

sizes = st.builds(Size, st.integers(1, 5000), st.integers(1, 5000))


def test_iou_by_hand():
    others = np.array([[5, 0, 15, 10], [10, 10, 20, 20], [2, 2, 4, 4], [3, 3, 3, 3]], float)
    assert pairwise_iou(np.array([[0, 0, 10, 10.0]]), others)[0] == pytest.approx([1 / 3, 0, 0.04, 0])
    assert shape_iou(np.array([[2, 4.0]]), np.array([[4, 2], [2, 4.0]]))[0] == pytest.approx([1 / 3, 1])


@pytest.mark.parametrize(
    ("image", "box", "size", "mode", "expected"),
    [
        ((1920, 1080), 192, 640, "letterbox", (64, 64)),
        ((1920, 1080), 192, 640, "stretch", (64, 113.78)),
        ((4000, 3000), 1000, 416, "letterbox", (104, 104)),
        ((300, 600), 100, "640x320", "letterbox", (53.33, 53.33)),
    ],
)
def test_shapes_in_input_pixels(image, box, size, mode, expected):
    shapes = box * Resize(size, mode).scales(np.array([image]))
    assert shapes[0] == pytest.approx(expected, abs=0.005)


def test_letterbox_floors_the_short_side_and_the_odd_gap():
    corners = Resize(416, "letterbox").to_input(np.array([[0, 0, 500, 334]]), Size(500, 334))
    assert corners[0] == pytest.approx([0, 69, 416, 69 + 277])


@given(sizes, sizes, st.sampled_from(["stretch", "letterbox"]))
def test_boxes_survive_the_round_trip(source, size, mode):
    xyxy = np.array([[0.1, 0.2, 0.7, 1.0]]) * np.tile(source, 2)
    resize = Resize(size, mode)
    inside = resize.to_input(xyxy, source)
    assert (inside <= np.tile(size, 2) + 1e-9).all()
    assert resize.to_source(inside, source) == pytest.approx(xyxy)


def test_sizes_as_typed():
    assert [Size.parse(text) for text in (416, "416", "640X384", (64, 32))] == [
        (416, 416),
        (416, 416),
        (640, 384),
        (64, 32),
    ]


@pytest.mark.parametrize("text", ["0", "-416", "big", "416x", "1x2x3", "99999", "41.6"])
def test_bad_sizes(text):
    with pytest.raises(AnchorkitError, match="is not an input size"):
        Size.parse(text)


@pytest.mark.parametrize("shapes", [[], [[1, 0]], [[1, np.nan]], [1, 2]])
def test_bad_anchors(shapes):
    with pytest.raises(AnchorkitError, match="positive"):
        Anchors(shapes)


def slow_nms(xyxy, scores, class_ids, limit):
    overlap, kept = pairwise_iou(xyxy, xyxy), []
    for index in sorted(range(len(scores)), key=lambda i: -scores[i]):
        if all(class_ids[other] != class_ids[index] or overlap[other, index] <= 0.45 for other in kept):
            kept.append(index)
    return kept[:limit]


@given(st.integers(0, 700), st.integers(1, 400), st.integers(0, 99))
def test_nms_is_the_greedy_loop(count, limit, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 80, (count, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(10, 40, (count, 2))])
    scores, class_ids = rng.random(count).round(2), rng.integers(2, size=count)
    assert suppress(xyxy, scores, class_ids, iou=0.45, limit=limit).tolist() == slow_nms(
        xyxy, scores, class_ids, limit
    )


def test_distance_iou_spares_boxes_whose_centres_are_apart():
    # IoU is 7/13 = 0.538; the penalty is (9 / 269)^0.6 = 0.130.
    arguments = np.array([[0, 0, 10, 10], [3, 0, 13, 10.0]]), np.array([0.9, 0.8]), np.zeros(2, int)
    assert suppress(*arguments, iou=0.41, limit=9, beta=0.6).tolist() == [0, 1]
    assert suppress(*arguments, iou=0.40, limit=9, beta=0.6).tolist() == [0]
