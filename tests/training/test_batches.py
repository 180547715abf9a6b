from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorkit import Network, Resize, Size, read_dataset
from anchorkit.models import MODELS
from anchorkit.models.recipe import Augmentation, Recipe
from anchorkit.training.data.augment import Sample, compose
from anchorkit.training.data.batches import DetectionBatches, random_size
from anchorkit.training.data.crops import CropBatches
from tests.helpers import small_detector, yolo_folder

PLAIN = Recipe().without_augmentation()


def marked():
    """A black picture with a red box whose left half is also green."""
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[20:44, 30:70, 0] = pixels[20:44, 30:50, 1] = 255
    return Sample(pixels, np.array([[30, 20, 70, 44.0]]), np.array([1]))


@given(st.integers(0, 9999), st.sampled_from([1, 4]), st.sampled_from([Size(96, 64), Size(192, 128)]))
def test_boxes_follow_their_pixels(seed, count, size):
    out = compose(
        [marked()] * count,
        size,
        Augmentation(gain=0, saturation=0, hue_degrees=0),
        True,
        np.random.default_rng(seed),
    )
    red = out.pixels[..., 0].astype(int) - out.pixels[..., 2] > 127
    for x0, y0, x1, y1 in out.xyxy.round().astype(int):
        assert red[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1].all()
    if count == 1:
        rows, columns = np.nonzero(red)
        assert out.xyxy[0] == pytest.approx(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.8
        )


@pytest.mark.parametrize(("flip", "expected"), [(True, {True, False}), (False, {True})])
def test_nothing_is_mirrored_without_flip(flip, expected):
    green_on_the_left = set()
    for seed in range(20):
        out = compose([marked()], Size(96, 64), Augmentation(), flip, np.random.default_rng(seed))
        x0, y0, _, _ = out.xyxy[0].astype(int)
        green_on_the_left.add(bool(out.pixels[y0 + 3, x0 + 3, 1] > 100))
    assert green_on_the_left == expected


@pytest.mark.parametrize(("flip", "expected"), [(1, {True, False}), (0, {True})])
def test_a_stream_mirrors_only_if_it_may(tmp_path, flip, expected):
    data, pixels = read_dataset(yolo_folder(tmp_path, {"a": ""})), np.zeros((50, 100, 3), np.uint8)
    pixels[:, :50] = 255
    cv2.imwrite(str(data.images[0].path), pixels)
    recipe, size = PLAIN.with_optimiser(batch=60).with_augmentation(flip=0.5), Size(64, 64)
    for stream in (
        DetectionBatches(data, Network.from_cfg(small_detector()).with_net_options(flip=flip), recipe, 0),
        CropBatches([(data.images[0].path, 0)], size, size, bool(flip), recipe, 0, 0),
    ):
        drawn = stream.draw(0, 0)[0].astype(int)
        assert set((drawn[:, 32, 0, 0] + 50 > drawn[:, 32, -1, 0]).tolist()) == expected


@given(st.integers(0, 9999))
def test_an_aimed_piece_shows_its_whole_box(seed):
    rng, pixels = np.random.default_rng(seed), np.zeros((200, 200, 3), np.uint8)
    corners = rng.uniform(0, 180, (2, 2))
    source = Sample(pixels, np.hstack([corners, corners + 20]), np.array([0, 1]))
    out = compose([source] * 4, Size(200, 200), Augmentation(zoom=(2, 2), stretch=0), True, rng, [1] * 4)
    aimed = out.xyxy[out.class_ids == 1]
    assert aimed[:, 2:] - aimed[:, :2] == pytest.approx(np.full((4, 2), 40))


@given(st.integers(0, 9999))
def test_an_object_that_fills_a_piece_keeps_its_label(seed):
    source = Sample(np.zeros((64, 64, 3), np.uint8), np.array([[0, 0, 64, 64.0]]), np.array([0]))
    out = compose(
        [source] * 4, Size(64, 64), Augmentation(zoom=(3, 3), shift=0), True, np.random.default_rng(seed)
    )
    assert (out.xyxy[:, 2:] - out.xyxy[:, :2]).prod(axis=1).sum() == pytest.approx(64 * 64)


@given(st.integers(0, 9999))
def test_a_plain_recipe_changes_no_pixel(seed):
    out = compose([marked()], Size(96, 64), PLAIN.augmentation, True, np.random.default_rng(seed))
    assert np.array_equal(out.pixels, marked().pixels)


def test_hues_turn_by_up_to_ten_degrees():
    source = marked()._replace(pixels=np.full((64, 96, 3), (80, 160, 80), np.uint8))  # green: 120°
    recipe = replace(PLAIN.augmentation, hue_degrees=10, saturation=0.4)
    drawn = [compose([source], Size(96, 64), recipe, False, np.random.default_rng(i)) for i in range(99)]
    hues = cv2.cvtColor(np.stack([out.pixels[0, :1] for out in drawn]).astype("f4"), cv2.COLOR_RGB2HSV)[
        ..., 0
    ]
    assert (hues.min(), hues.max()) == pytest.approx((110, 130), abs=2)


def test_mosaics_favour_a_rare_class(tmp_path):
    # One box in 17 is rare, and it counts as a fifth: √1 against √16.
    labels = {f"{number:02}": f"{int(number == 0)} .5 .5 .1 .1" for number in range(17)}
    data, network = read_dataset(yolo_folder(tmp_path, labels)), Network.from_cfg(small_detector())
    stream, rng = DetectionBatches(data, network, Recipe(), 0), np.random.default_rng(0)
    rare = [stream.picture(5, Size(64, 64), stream.augmentation, 0, rng).class_ids.sum() for _ in range(400)]
    assert np.mean(rare) / 3 == pytest.approx(1 / 5, abs=0.03)


def test_a_growing_input_is_half_cropped_and_half_shrunk(tmp_path):
    data = read_dataset(yolo_folder(tmp_path, {"a": "0 .5 .5 .1 .1"}))
    network = Network.from_cfg(small_detector(width=256, height=256))
    stream = DetectionBatches(
        data, network, Recipe().with_augmentation(mosaic=0, zoom=(1, 1), shift=0, stretch=0), 0
    )
    boxes = np.vstack(
        [
            stream.picture(0, Size(64, 64), stream.augmentation, 0, np.random.default_rng(i)).xyxy
            for i in range(9)
        ]
    )
    assert (boxes[:, 2] - boxes[:, 0]).max() == pytest.approx(25.6 / 2)


def test_multi_scale_runs_from_320_to_608():
    network, rng = MODELS["yolov2"].build(1), np.random.default_rng(0)
    assert {random_size(network, Augmentation.scales, rng) for _ in range(200)} == {
        (side, side) for side in range(320, 609, 32)
    }
    wide = network.with_resize(Resize("640x320"))
    assert all(
        abs(w - 2 * h) <= 32 and h % 32 == 0
        for w, h in (random_size(wide, Augmentation.scales, rng) for _ in range(50))
    )


def test_the_size_changes_every_ten_steps_and_settles_at_the_end(shapes):
    network = Network.from_cfg(small_detector("region", options="random=1"))
    stream = DetectionBatches(read_dataset(shapes).cleaned(), network, Recipe().with_optimiser(batch=1), 0)
    sides = np.array([stream.draw(step, 0)[0].shape[1] for step in range(80)]).reshape(8, 10)
    assert (sides == sides[:, :1]).all()
    assert len(set(sides[:, 0])) > 1
    assert stream.draw(80, 0.9)[0].shape == (1, 64, 64, 3)


def test_a_batch_is_the_same_from_disk_or_memory_whole_or_in_parts(shapes):
    data, network = read_dataset(shapes).cleaned(), Network.from_cfg(small_detector())
    cached, streamed = (DetectionBatches(data, network, Recipe(), 0, room) for room in (10**9, 0))
    whole = [cached.draw(step, 0) for step in range(10)][-1]
    parts = [streamed.draw(9, 0, part, 2) for part in range(2)]
    assert np.array_equal(whole[0], np.concatenate([pixels for pixels, _ in parts]))
    assert np.array_equal(whole[1].xyxy, np.vstack([targets.xyxy for _, targets in parts]))


def test_none_of_300_boxes_is_dropped(tmp_path):
    rows = "".join(f"0 {(i % 20 + 0.5) / 20} {(i // 20 + 0.5) / 15} .04 .05\n" for i in range(300))
    data, plain = (
        read_dataset(yolo_folder(tmp_path, {"a": rows})),
        PLAIN.with_optimiser(batch=1),
    )
    assert len(DetectionBatches(data, Network.from_cfg(small_detector()), plain, 0).draw(0, 0)[1].xyxy) == 300


@pytest.mark.parametrize(
    ("side", "sides"), [(416, [208, 320, 416, 416]), (256, [192, 224, 256, 256]), (96, [96] * 4)]
)
def test_the_input_grows_until_the_last_tenth(shapes, side, sides):
    stream = DetectionBatches(
        read_dataset(shapes), Network.from_cfg(small_detector(width=side, height=side)), Recipe(), 0
    )
    assert [stream.size_at(0, progress).width for progress in (0, 0.45, 0.9, 1)] == sides


def test_threads_for_slow_reads_change_no_batch(shapes, monkeypatch):
    def drawn(slow_seconds):
        monkeypatch.setattr("anchorkit.training.data.batches._SLOW_READ_SECONDS", slow_seconds)
        data = read_dataset(shapes).cleaned()
        batches = DetectionBatches(data, Network.from_cfg(small_detector()), Recipe(), 0)
        assert batches.load.reads_slowly(len(data)) == (slow_seconds < 0)
        pixels, targets = batches.draw(0, 0.1)
        return pixels.tobytes(), targets.xyxy.tolist()

    assert drawn(-1) == drawn(np.inf)
