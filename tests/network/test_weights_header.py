"""The long header under a version that means the short one, as some PyTorch ports write it."""

import struct

import pytest

from anchorkit import AnchorkitError, Network, load_model
from anchorkit.network.weights import WeightsFile, pack_weights
from tests.helpers import random_model, small_detector, write

MODEL = random_model(small_detector())
BODY = pack_weights(MODEL.weights, 0)[20:]
LONG = struct.pack("<5i", 0, 0, 0, 640, 0)


def load(folder, content):
    write(folder / "a.weights", content)
    return load_model(write(folder / "a.cfg", small_detector()))


def test_the_length_proves_the_long_header(tmp_path):
    model = load(tmp_path, LONG + BODY)
    assert (pack_weights(model.weights, 0)[20:], model.seen) == (BODY, 640)


def test_a_first_bias_of_zero_is_not_taken_for_the_header(tmp_path):
    body = bytes(4) + BODY[4:]
    assert pack_weights(load(tmp_path, LONG[:16] + body).weights, 0)[20:] == body


def test_stray_bytes_do_not_shift_the_weights(tmp_path):
    with pytest.raises(AnchorkitError, match="either its header or its last layer"):
        load(tmp_path, LONG[:16] + BODY + bytes(4))


def test_such_a_file_can_start_training_for_other_classes_or_in_part(tmp_path):
    other = Network.from_cfg(small_detector(classes=7))
    assert WeightsFile.read(write(tmp_path / "a", LONG + BODY)).with_its_classes(other).classes == 2
    first = pack_weights({0: MODEL.weights[0]}, 0)[20:]
    arrays = WeightsFile.read(write(tmp_path / "b", LONG + first)).unpack(other, partial=True)
    assert pack_weights(arrays, 0)[20:] == first
