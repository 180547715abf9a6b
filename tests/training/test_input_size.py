import math

import pytest

from anchorkit import read_dataset
from anchorkit.training.input_size import choose_size
from tests.helpers import yolo_folder


def choose(folder, shares, seconds, size=(800, 800)):
    """`shares` holds, for each box, its class and the share of the image's sides that it spans."""
    rows = "".join(f"{kind} {0.3 + i / 1000} .5 {share} {share}\n" for i, (kind, share) in enumerate(shares))
    return choose_size(read_dataset(yolo_folder(folder, {"a": rows}, size)).cleaned(), seconds)


@pytest.mark.parametrize(
    ("share", "seconds", "image", "size", "reason"),
    [
        (26 / 320, 600, (800, 800), (320, 320), "26 pixels across; that is enough"),
        (0.5, 600, (800, 800), (224, 224), "that is enough"),
        (0.01, 600, (800, 800), (416, 416), "a longer --time"),
        (0.01, 600 * 16 / 81, (800, 800), (288, 288), "a longer --time"),  # two thirds of 416 is 277
        (0.01, math.inf, (800, 800), (640, 640), "give --size"),
        (0.01, math.inf, (320, 320), (320, 320), "no more detail"),
        (26 / 320, 600, (1600, 800), (448, 224), "that is enough"),  # 453×226
        (26 / 320, 600, (100, 2000), (192, 544), "that is enough"),  # proportions stop at 1:3
    ],
)
def test_the_size_by_hand(tmp_path, share, seconds, image, size, reason):
    choice = choose(tmp_path, [(0, share)], seconds, image)
    assert choice.size == size
    assert reason in choice.reason


@pytest.mark.parametrize(("small", "side", "name"), [(1, 256, "cat"), (10, 512, "dog")])
def test_the_smallest_class_sets_the_size_unless_it_is_very_rare(tmp_path, small, side, name):
    choice = choose(tmp_path, [(0, 0.1)] * 150 + [(1, 0.05)] * small, math.inf)
    assert (choice.size, name in choice.reason) == ((side, side), True)
