"""The regularisation ramp, which sets in once the images have often been seen."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from anchorkit import Network, read_dataset
from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.models.recipe import Augmentation, Optimiser, Recipe
from anchorkit.network.weights import ConvWeights
from anchorkit.training.data.augment import Sample, mixup
from anchorkit.training.data.batches import DetectionBatches
from tests.helpers import random_model, small_detector, yolo_folder

HARD = Recipe(Optimiser(batch=10), Augmentation(zoom=(0.5, 2), widening=1, mixup=0.4, drop_path=0.2))


@pytest.mark.parametrize(
    ("steps", "images", "share"),
    [
        (0, 1000, 0),
        (4000, 1000, 0),
        (5500, 1000, 0.5),
        (7000, 1000, 1),
        (10**6, 1000, 1),
        (1600, 5, 0),
        (2200, 5, 0.5),
    ],
)
def test_it_grows_from_epoch_40_to_70_of_at_least_400_images(steps, images, share):
    now = HARD.augmentation.ramped(10 * steps, images)
    assert (now.mixup, now.drop_path) == pytest.approx((0.4 * share, 0.2 * share))
    assert now.zoom == pytest.approx((0.5 / 2**share, 2 * 2**share))
    assert (now.stretch, now.gain, now.saturation) == pytest.approx(np.multiply((0.1, 0.25, 0.4), 1 + share))
    assert now.hue_degrees == 10


def test_a_blend_has_half_of_each_picture_and_the_boxes_of_both():
    dark = Sample(np.full((4, 6, 3), 20, np.uint8), np.array([[0, 0, 2, 2.0]]), np.array([1]))
    light = Sample(np.full((4, 6, 3), 250, np.uint8), np.array([[1, 1, 6, 4.0]]), np.array([0]))
    pixels, xyxy, class_ids = mixup(dark, light)
    assert np.array_equal(pixels, np.full((4, 6, 3), 135))
    assert (xyxy.tolist(), class_ids.tolist()) == ([[0, 0, 2, 2], [1, 1, 6, 4]], [1, 0])


@pytest.mark.parametrize(("step", "progress", "blended"), [(0, 0.5, 0), (9000, 0.5, 0.4), (9000, 0.9, 0)])
def test_late_mosaics_are_blended(tmp_path, step, progress, blended):
    # The box fills its image, so each piece has one.
    data = read_dataset(yolo_folder(tmp_path, {"a": "0 .5 .5 1 1"}))
    recipe = HARD.with_optimiser(batch=400).with_augmentation(zoom=(1, 1), shift=0, stretch=0)
    _, targets = DetectionBatches(data, Network.from_cfg(small_detector()), recipe, 0).draw(step, progress)
    assert np.mean(np.bincount(targets.image_ids) > 4) == pytest.approx(blended, abs=0.06)


def test_without_augmentation_it_never_sets_in(shapes):
    data, network = read_dataset(shapes).cleaned(), Network.from_cfg(small_detector())
    hard, soft = (
        DetectionBatches(data, network, recipe.without_augmentation(), 0)
        for recipe in (HARD, Recipe(Optimiser(batch=10)))
    )
    assert np.array_equal(hard.draw(9000, 0.5)[0], soft.draw(9000, 0.5)[0])
    assert hard.augmentation_at(9000).drop_path == 0


@pytest.mark.parametrize(("frozen", "outcomes"), [(0, {1: 0.25, 5: 0.75}), (2, {4: 1})])
def test_a_skipped_block_adds_nothing_and_a_kept_one_makes_up_for_it(frozen, outcomes):
    conv = "[convolutional]\nfilters={}\nsize=1\nactivation=linear\n"
    cfg = "[net]\nwidth=1\nheight=1\nchannels=1\n" + conv.format(1) * 2 + "[shortcut]\nfrom=-2\n"
    model = random_model(cfg + conv.format(6) + "[yolo]\nanchors=1,1\nnum=1\nclasses=1\n")
    weights = {  # 1, plus a branch of 3
        index: ConvWeights(np.full_like(layer.kernel, 3 if index == 1 else 1), np.zeros_like(layer.bias))
        for index, layer in model.weights.items()
    }
    torch.manual_seed(0)
    (raw,) = TorchNetwork(replace(model, weights=weights), frozen)(torch.ones(4000, 1, 1, 1), 0.25)
    values, counts = raw[:, 0].round().unique(return_counts=True)
    assert dict(zip(values.tolist(), (counts / 4000).tolist(), strict=True)) == pytest.approx(
        outcomes, abs=0.02
    )
