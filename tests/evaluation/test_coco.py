from dataclasses import replace

import numpy as np
import pytest

from anchorkit import AnchorkitError, Detections, read_dataset
from anchorkit.data.names import numbered_names
from anchorkit.evaluation import coco_metrics
from anchorkit.evaluation.classes import match_classes
from tests.helpers import voc_folder
from tests.references import coco

ONE, TWO, NOTHING = [0, 0, 10, 10], [20, 20, 40, 40], [60, 0, 70, 10]


def detections(boxes, class_id=0):
    scores = np.linspace(0.1, 0.01, len(boxes))
    return Detections(np.array(boxes, float).reshape(-1, 4), np.full(len(boxes), class_id), scores)


def reference_scores(truth, found):
    """AP50, AP and each class's AP50, from pycocotools."""
    table = np.column_stack([truth.class_ids, truth.xyxy, truth.crowd])
    labels = [[(int(row[0]), *row[1:]) for row in table[rows]] for rows in truth.rows_by_image()]
    results = [
        [
            {"box": box, "class_id": class_id, "score": score}
            for box, class_id, score in zip(one.xyxy.tolist(), one.class_ids, one.scores, strict=True)
        ]
        for one in found
    ]
    return coco.score(labels, results, len(truth.names))


@pytest.fixture
def two_cats(tmp_path):
    dataset = read_dataset(voc_folder(tmp_path, {"a": [("cat", *ONE), ("cat", *TWO)]}, images=False))
    return replace(dataset, names=("cat", "dog"))


def test_true_false_true_by_hand(two_cats):
    found = coco_metrics(two_cats, [detections([ONE, NOTHING, TWO])])
    assert [found.map50, found.map] == pytest.approx([(51 + 50 * 2 / 3) / 101] * 2)
    assert list(found.classes) == ["cat"]


@pytest.mark.parametrize("found", [detections([]), detections([ONE], class_id=1)])
def test_no_detections_score_zero(two_cats, found):
    assert coco_metrics(two_cats, [found]).classes == {"cat": 0}


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    objects, found = {}, []
    for stem in "abcdef":
        corners = rng.integers(0, 300, (rng.integers(0, 60), 2))
        xyxy = np.hstack([corners, corners + rng.integers(0, 120, corners.shape)])
        class_ids = rng.integers(3, size=len(xyxy))
        objects[stem] = [("xyz"[class_id], *box) for class_id, box in zip(class_ids, xyxy, strict=True)]
        guesses = np.sort(
            (xyxy.repeat(7, 0) + rng.normal(0, 6, (7 * len(xyxy), 4))).reshape(-1, 2, 2), axis=1
        )
        found.append(
            Detections(guesses.reshape(-1, 4), class_ids.repeat(7), rng.random(len(guesses)).round(2))
        )
    truth = read_dataset(voc_folder(tmp_path, objects, (400, 400), images=False))
    truth = replace(truth, crowd=rng.random(len(truth.xyxy)) < 0.1)
    ap50, ap, by_class = reference_scores(truth, found)
    ours = coco_metrics(truth, found)
    assert 0.05 < ap50 < 0.95
    assert [ours.map50, ours.map, *ours.classes.values()] == pytest.approx([ap50, ap, *by_class], abs=1e-9)


def test_classes_match_by_name_or_else_by_position(two_cats):
    assert match_classes(["bird", "Dog", "CAT"], two_cats).tolist() == [-1, 1, 0]
    assert match_classes(numbered_names(3), two_cats).tolist() == [0, 1, -1]


def test_a_labelled_class_that_the_model_lacks_is_an_error(two_cats):
    with pytest.raises(AnchorkitError, match=r"(?s)'diningtable'.*'dinner table'"):
        match_classes(["dinner table", "dog"], replace(two_cats, names=("diningtable", "dog")))
