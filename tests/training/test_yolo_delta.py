"""Darknet's own loss for [yolo] heads, beside both forks."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from anchorkit import AnchorkitError, Network, save_model
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.darknet_yolo import YoloDelta
from tests.helpers import cfg_text, noise, random_model, small_detector

# For each set of options: what AlexeyAB's fork (59596d7) leaves in δ for `scene`, summed by `digest`.
RECORDED = json.loads((Path(__file__).parent.parent / "references" / "yolo_delta.json").read_text())


def scene(options):
    """A cfg, what enters its head, and 14 targets as x, y, width, height and class. Some share a slot."""
    squashed, rng = "new_coords=1" in options, np.random.default_rng(0)
    feeder = f"conv filters=16 size=16 stride=16 activation={'logistic' if squashed else 'linear'}"
    head = f"yolo {options} classes=3 num=3 mask=0,2 anchors=8,14,20,20,40,24 ignore_thresh=.3"
    raw = rng.normal(size=(1, 16, 4, 6)).astype(np.float32)
    rows = np.column_stack(
        [rng.uniform(0.05, 0.95, (14, 2)), rng.uniform(0.02, 0.5, (14, 2)), rng.integers(3, size=14)]
    )
    rows[:3, 2:4] = 0.02
    rows[-2:, :4] = rows[-4:-2, :4] + 0.001
    return cfg_text(feeder, head, width=96, net="batch=1"), 1 / (1 + np.exp(-raw)) if squashed else raw, rows


def delta_of(cfg, raw, rows):
    (head,) = Network.from_cfg(cfg).heads
    xyxy = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * np.tile(
        head.input_size, 2
    )
    targets = Targets(xyxy, rows[:, 4].astype(int), np.zeros(len(rows), int))
    return YoloDelta(head.section, head.classes)(head, torch.tensor(raw), targets).numpy()


def digest(delta):
    """A sum for each channel, in which every cell has its own weight."""
    return delta.reshape(16, 24) @ np.linspace(1, 2, 24)


@pytest.mark.parametrize("options", RECORDED)
def test_matches_alexeyabs_fork(options):
    assert digest(delta_of(*scene(options))) == pytest.approx(RECORDED[options], rel=1e-3, abs=1e-3)


def test_matches_the_original(darknet, tmp_path):
    """The original has no iou_normalizer, and no rule about classes for the slots that it ignores."""
    cfg = small_detector(options="iou_normalizer=1 ignore_thresh=1", width=96, net="batch=1")
    model, rows = random_model(cfg), np.array([[0.3, 0.4, 0.2, 0.5, 1], [0.8, 0.7, 0.35, 0.3, 0]])
    save_model(model, tmp_path / "a.cfg")
    raw, expected = darknet(tmp_path / "a.cfg", noise(model.network), rows).reshape(2, 1, 14, 4, 6)
    assert delta_of(cfg, raw, rows) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("options", ["", "iou_loss=ciou"])
def test_no_truths_and_huge_logits_stay_finite(options):
    cfg, raw, rows = scene(options)
    assert np.isfinite([delta_of(cfg, raw, rows[:0]), delta_of(cfg, raw + 100, rows)]).all()


@pytest.mark.parametrize(
    "options", ["focal_loss=1", "truth_thresh=.9", "iou_loss=siou", "counters_per_class=1"]
)
def test_what_is_lacking_is_named(options):
    with pytest.raises(AnchorkitError, match=options.partition("=")[0]):
        delta_of(*scene(options))
