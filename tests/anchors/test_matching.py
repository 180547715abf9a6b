import numpy as np
import pytest

from anchorkit import Anchors, Resize, read_dataset
from anchorkit.anchors.matching import BEST, BY_RATIO, best_and_over, head_load, in_place
from anchorkit.anchors.options import BoxOptions
from anchorkit.anchors.population import read_population
from tests.helpers import voc_folder

ANCHORS = Anchors([[20, 20], [60, 60]], masks=((1,), (0,)))


def square(x, y, side):
    return "a", x - side / 2, y - side / 2, x + side / 2, y + side / 2


def load(folder, images, rule=BEST):
    data = read_dataset(voc_folder(folder, images, (416, 416), images=False))
    return head_load(read_population(data, Resize(), BoxOptions()), ANCHORS, (32, 16), rule)


@pytest.mark.parametrize(
    ("rule", "boxes", "unmatched"),
    [(BEST, [2, 1], 0), (best_and_over(0.213), [3, 2], 0), (BY_RATIO, [2, 2], 1)],
)
def test_each_rule_loads_the_heads(tmp_path, rule, boxes, unmatched):
    found = load(tmp_path, {"a": [square(50, 50, 30), square(150, 150, 40), square(200, 200, 300)]}, rule)
    assert ([head.boxes for head in found.heads], found.unmatched) == (boxes, unmatched)


def test_a_collision_needs_the_same_image_cell_and_anchor(tmp_path):
    rivals = [square(100, 100, 60), square(110, 110, 60), square(120, 99, 55)]
    others = [square(130, 100, 60), square(100, 100, 20)]
    found = load(tmp_path, {"a": rivals + others, "b": rivals[:1]})
    assert [head.collisions for head in found.heads] == [2, 0]


@pytest.mark.parametrize(
    ("offset", "iou"), [(0, 48 * 60 / (7200 - 48 * 60)), (0.5, 56 * 44 / (7200 - 56 * 44))]
)
def test_iou_in_place_by_hand(offset, iou):
    # The anchor nearest to (76, 64) is at (64, 64) on the cells' corners, or (80, 48) on their middles.
    square_60 = np.array([[60, 60.0]])
    assert in_place(0.5, offset).fits(
        square_60, np.array([32]), square_60, np.array([[76, 64]])
    ).item() == pytest.approx(iou)


def test_small_boxes_come_with_the_size_that_would_help(tmp_path):
    found = load(tmp_path, {"a": [square(50, 50, 5), square(90, 90, 8)]})
    assert (found.too_small, found.smallest_side, found.better_size) == (1, 8, (672, 672))
