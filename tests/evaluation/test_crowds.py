"""Thousands of boxes in one image, against plain loops and pycocotools."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from anchorkit import Detections, read_dataset
from anchorkit.evaluation import coco_metrics
from anchorkit.geometry import pairwise_iou, suppress
from anchorkit.geometry.neighbours import touching_pairs
from tests.evaluation.test_coco import reference_scores
from tests.helpers import voc_folder
from tests.references import coco


def scattered(rng, count, span):
    corners = rng.integers(0, span, (count, 2))
    return np.hstack([corners, corners + rng.integers(4, 40, (count, 2))]).astype(float)


def test_touching_pairs_are_all_found_once():
    rng = np.random.default_rng(0)
    first, second = scattered(rng, 1500, 400), scattered(rng, 900, 400)
    ours, theirs = rng.integers(3, size=1500), rng.integers(3, size=900)
    pairs = np.hstack(list(map(np.stack, touching_pairs(first, ours, second, theirs))))
    expected = np.argwhere((pairwise_iou(first, second) > 0) & (ours[:, None] == theirs))
    assert sorted(pairs.T.tolist()) == expected.tolist()


@pytest.mark.parametrize("limit", [700, 10**6])
def test_nms_of_thousands_is_the_greedy_loop(limit):
    rng = np.random.default_rng(1)
    xyxy, scores, class_ids = scattered(rng, 4000, 250), rng.random(4000).round(2), rng.integers(2, size=4000)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        rivals = [other for other in kept if class_ids[other] == class_ids[index]]
        if not (pairwise_iou(xyxy[[index]], xyxy[rivals]) > 0.3).any():
            kept.append(index)
    assert len(kept) > 1000
    assert suppress(xyxy, scores, class_ids, iou=0.3, limit=limit).tolist() == kept[:limit]


def test_nms_without_a_limit_needs_little_memory():
    corners = 8.0 * np.argwhere(np.ones((150, 150)))
    xyxy = np.hstack([corners, corners + 9])
    tracemalloc.start()
    kept = suppress(xyxy, np.ones(len(xyxy)), np.zeros(len(xyxy), int), iou=0.45, limit=len(xyxy))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(kept) == len(xyxy)
    assert peak < 1000 * len(xyxy)


@pytest.mark.parametrize("seed", range(2))
def test_crowded_images_score_as_in_pycocotools_without_its_limit(tmp_path, monkeypatch, seed):
    class Unlimited(coco.COCOeval):
        def evaluate(self):
            self.params.maxDets = [1, 10, 10**6]
            super().evaluate()

    monkeypatch.setattr(coco, "COCOeval", Unlimited)
    rng = np.random.default_rng(seed)
    objects, found = {}, []
    for stem in "ab":
        xyxy, class_ids = scattered(rng, 150, 120), (np.arange(150) > 125).astype(int)
        objects[stem] = [("xy"[class_id], *box) for class_id, box in zip(class_ids, xyxy, strict=True)]
        guesses = np.sort((xyxy.repeat(2, 0) + rng.normal(0, 3, (300, 4))).reshape(-1, 2, 2), axis=1)
        found.append(Detections(guesses.reshape(-1, 4), class_ids.repeat(2), rng.random(300).round(1)))
    truth = read_dataset(voc_folder(tmp_path, objects, (200, 200), images=False))
    truth = replace(truth, crowd=rng.random(300) < 0.05)
    _, _, by_class = reference_scores(truth, found)
    assert list(coco_metrics(truth, found).classes.values()) == pytest.approx(by_class, abs=1e-9)
