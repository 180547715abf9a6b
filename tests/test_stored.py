"""What one release wrote must open in every later one. Add a folder for each format, and change none."""

from pathlib import Path

import numpy as np
import pytest

from anchorkit import Detector


@pytest.mark.parametrize("name", [".", "model.onnx", "raw.onnx"])
def test_format_1(name):
    # Two cells of 16 pixels each give their 8×12 anchor, as the second class, at 0.75 × 0.75.
    detector = Detector(Path(__file__).parent / "stored" / "format-1" / name)
    found = detector(np.zeros((32, 64, 3), np.uint8))
    assert (detector.names, str(detector.resize)) == (("cat", "café"), "32x16, letterboxed")
    assert found.xyxy.tolist() == [[8, 4, 24, 28], [40, 4, 56, 28]]
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([1, 1], pytest.approx([0.5625] * 2))


def test_format_2():
    found = Detector(Path(__file__).parent / "stored/format-2/nms.onnx")(np.zeros((32, 64, 3), np.uint8))
    assert found.xyxy.tolist() == [[8, 4, 24, 28], [40, 4, 56, 28]]
