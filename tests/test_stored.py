"""What one release wrote must open in every later one. Add a folder for each format, and change none."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from anchorkit import Detector, train
from anchorkit.data.demo import write_demo_dataset

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    "name",
    ["format-1", "format-1/model.onnx", "format-1/raw.onnx", "ncnn-1/model.param", "litert-1/model.tflite"],
)
def test_first_formats(name):
    # Two cells of 16 pixels each give their 8×12 anchor, as the second class, at 0.75 × 0.75.
    detector = Detector(STORED / name)
    found = detector(np.zeros((32, 64, 3), np.uint8))
    assert (detector.names, str(detector.resize)) == (("cat", "café"), "32x16, letterboxed")
    assert found.xyxy.tolist() == [[8, 4, 24, 28], [40, 4, 56, 28]]
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([1, 1], pytest.approx([0.5625] * 2))


def test_format_2():
    found = Detector(STORED / "format-2/nms.onnx")(np.zeros((32, 64, 3), np.uint8))
    assert found.xyxy.tolist() == [[8, 4, 24, 28], [40, 4, 56, 28]]


@pytest.mark.parametrize("name", ["checkpoint-1", "checkpoint-2", "checkpoint-3"])
def test_a_checkpoint_resumes_to_the_weights_that_it_did_before(tmp_path, name):
    """It was interrupted after two of its four steps, on these pictures.

    `resumed.weights` is what resuming gave when the sample was stored. Format 1 was already migrated then.
    """
    write_demo_dataset(tmp_path / "data", train=8, val=0)
    run = train(
        tmp_path / "data", shutil.copytree(STORED / name, tmp_path / "run"), resume=True, device="cpu"
    )
    rows = (run.folder / "metrics.csv").read_text().splitlines()
    assert (run.model.seen, run.model.names, len(rows)) == (32, ("disc", "pillar", "wedge"), 1 + 4)

    found, expected = (
        np.fromfile(path, "<f4", offset=20)
        for path in (run.folder / "model.weights", STORED / name / "resumed.weights")
    )
    assert found == pytest.approx(expected, abs=2e-5, rel=2e-3)
    # The output layer, which is the last 24 values, moves by several times this in the two steps.
    assert found[-24:] == pytest.approx(expected[-24:], abs=2e-5)
    biases = load_file(STORED / name / "checkpoint.safetensors")["average.blocks.1.conv.bias"]
    assert np.abs(run.model.weights[1].bias - biases).max() > 5e-5
