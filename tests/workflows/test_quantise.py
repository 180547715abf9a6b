from dataclasses import replace

import numpy as np
import pytest

from anchorkit import Detector, evaluate, export_onnx
from anchorkit.backends.onnx_int8 import groups_of
from anchorkit.network.architectures import ARCHITECTURES
from anchorkit.network.weights import ConvWeights
from tests.helpers import noise, picture, run_onnx, write
from tests.inference.test_export import every_layer, runtimes


def test_outputs_that_meet_share_a_range():
    groups = groups_of(ARCHITECTURES["yolov3-tiny"].build(1))
    assert ({8, 9, 18, 19, 20}, {10, 21}) in groups  # the route, and all that only moves values to or from it
    assert sorted(index for group in groups for index in group.readers) == [
        0,
        2,
        4,
        6,
        8,
        10,
        12,
        13,
        14,
        15,
        18,
        21,
        22,
    ]


def test_the_loss_stays_in_budget_and_is_reported_truly(cli, trained, shapes, tmp_path):
    found = cli(
        "export", trained.folder, "--out", tmp_path / "a.onnx", "--int8", "--calibrate", shapes, "--json"
    ).json
    before, after = (evaluate(model, shapes).map50 for model in (trained, tmp_path / "a.onnx"))
    assert (found["int8"]["before"]["map50"], found["int8"]["after"]["map50"]) == pytest.approx(
        (before, after), abs=1e-3
    )
    assert (before - after <= 0.01, Detector(tmp_path / "a.onnx").precision) == (True, "int8")
    assert (tmp_path / "a.onnx").stat().st_size < 0.6 * (trained.folder / "model.onnx").stat().st_size


def test_a_sensitive_layer_stays_in_float(trained, shapes, tmp_path):
    """One channel a thousand times larger changes no result, but leaves the others no levels."""
    first, second, gains = (
        trained.model.weights[1].folded(),
        trained.model.weights[2],
        np.ones(16, np.float32),
    )
    gains[0] = 1000
    weights = {
        1: ConvWeights(first.kernel * gains[:, None, None, None], first.bias * gains),
        2: replace(second, kernel=second.kernel / gains[:, None, None]),
    }
    model, outcomes = replace(trained.model, weights=trained.model.weights | weights), []
    export_onnx(model, tmp_path / "a.onnx", int8=True, calibrate=shapes, budget=0.08, report=outcomes.append)
    assert outcomes[0].float_layers == (2,)


def test_a_plain_folder_of_images(cli, trained, shapes, tmp_path):
    for path in shapes.glob("images/val/*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    done = cli(
        "export",
        trained.folder,
        "--out",
        tmp_path / "a.onnx",
        "--int8",
        "--calibrate",
        tmp_path,
        "--budget",
        0.2,
    )
    assert "the float model's own" in done.out
    assert cli("export", trained.folder, "--out", tmp_path / "b.onnx", "--int8").code == 2


@runtimes
def test_it_runs_everywhere(tmp_path, run):
    model = every_layer()
    picture(tmp_path / "a.jpg")
    path = export_onnx(model, tmp_path / "a.onnx", raw=True, int8=True, calibrate=tmp_path, budget=1)
    images = noise(model.network)
    assert np.abs(run(path, images)[0] - run_onnx(model, images)[0]).mean() < 0.02


def test_labels_that_cannot_show_damage_are_not_trusted(cli, trained, shapes, tmp_path):
    names = write(tmp_path / "a.names", "x\ny\nz")
    options = "--int8", "--calibrate", shapes, "--names", names, "--budget", 0.2
    done = cli("export", trained.folder, "--out", tmp_path / "a.onnx", *options)
    assert ("labels cannot check" in done.err, "the float model's own" in done.out) == (True, True)
