import math

import pytest

from anchorkit import Resize, read_dataset
from anchorkit.models import MODELS
from anchorkit.training.input_size import choose_resize
from tests.helpers import picture, yolo_folder

MOBILE = MODELS["yolov3-mobile"].sides


def choose(folder, shares, seconds, size=(800, 800), mode="stretch"):
    """`shares` holds, for each box, its class and the share of the image's sides that it spans."""
    rows = "".join(f"{kind} {0.3 + i / 1000} .5 {share} {share}\n" for i, (kind, share) in enumerate(shares))
    return choose_resize(
        read_dataset(yolo_folder(folder, {"a": rows}, size)).cleaned(), mode, seconds, MOBILE
    )


@pytest.mark.parametrize(
    ("share", "seconds", "image", "size", "reason"),
    [
        (0.1, 600, (800, 800), (320, 320), "32 pixels across; that is enough"),
        (0.5, 600, (800, 800), (224, 224), "--size for a smaller"),
        (0.01, None, (800, 800), (416, 416), "--size for a larger"),
        (0.01, 600, (800, 800), (416, 416), "a longer --time"),
        (0.01, 600 * 16 / 81, (800, 800), (288, 288), "a longer --time"),  # two thirds of 416 is 277
        (0.01, math.inf, (800, 800), (640, 640), "give --size"),
        (0.01, math.inf, (320, 320), (320, 320), "no more detail"),
        (0.1, 600, (1600, 800), (448, 224), "that is enough"),  # 453×226
        (0.1, 600, (100, 2000), (192, 544), "that is enough"),  # proportions stop at 1:3
    ],
)
def test_the_size_by_hand(tmp_path, share, seconds, image, size, reason):
    choice = choose(tmp_path, [(0, share)], seconds, image)
    assert choice.resize.size == size
    assert reason in choice.reason


@pytest.mark.parametrize(("small", "side", "name"), [(1, 320, "cat"), (10, 640, "dog")])
def test_the_smallest_class_sets_the_size_unless_it_is_very_rare(tmp_path, small, side, name):
    choice = choose(tmp_path, [(0, 0.1)] * 150 + [(1, 0.05)] * small, math.inf)
    assert (choice.resize.size, name in choice.reason) == ((side, side), True)


@pytest.mark.parametrize(("mode", "size"), [("stretch", (544, 192)), ("letterbox", (1120, 384))])
def test_letterboxed_boxes_are_measured_without_the_padding(tmp_path, mode, size):
    """12:1 images fill a quarter of a 3:1 input, so its side must be 640 and not 320."""
    assert choose(tmp_path, [(0, 0.1)], math.inf, (2400, 200), mode).resize == Resize(size, mode)


def test_portraits_and_landscapes_together_get_a_square(tmp_path):
    folder = yolo_folder(tmp_path, dict.fromkeys("abcdefghi", "0 .5 .5 .5 .5"), (320, 180))
    for seed, stem in enumerate("abcd"):
        picture(folder / "images" / f"{stem}.jpg", (180, 320), seed)
    assert choose_resize(read_dataset(folder), "stretch", 600, MOBILE).resize.size == (224, 224)


def test_among_hundreds_of_classes_a_usual_one_is_not_rare(tmp_path):
    rows = "0 .5 .5 .5 .5\n0 .4 .4 .5 .5\n" + "".join(f"{kind} .5 .5 .05 .05\n" for kind in range(1, 200))
    data = read_dataset(yolo_folder(tmp_path, {"a": rows}, (800, 800), names=None))
    assert choose_resize(data, "stretch", math.inf, MOBILE).resize.size == (640, 640)


@pytest.mark.parametrize(
    ("box", "seconds", "side"),
    [
        (0.5, 600, 320),
        (0.01, 600, 608),
        (0.01, 37.5, 320),
        (0.5, 3600, 320),
        (0.1, 3600, 416),
        (0.01, 3600, 736),
    ],
)
def test_yolox_takes_larger_inputs(tmp_path, box, seconds, side):
    folder = yolo_folder(tmp_path, {"a": f"0 0.5 0.5 {box} {box}"}, (1000, 1000))
    resize, _ = choose_resize(read_dataset(folder).cleaned(), "stretch", seconds, MODELS["yolox-nano"].sides)
    assert resize.size == (side, side)


def test_float32_takes_no_input_that_would_outgrow_its_memory(tmp_path):
    data = read_dataset(yolo_folder(tmp_path, {"a": "0 0.5 0.5 0.01 0.01"}, (1000, 1000))).cleaned()
    resize, reason = choose_resize(data, "stretch", 3600, MODELS["yolox-nano"].sides, in_float32=True)
    assert (resize.size, "4 GB" in reason) == ((576, 576), True)
