import shutil

import numpy as np
import pytest
from PIL import Image

from anchorkit import AnchorkitError, Detector, Model, Network, evaluate, export_onnx
from anchorkit.backends.onnx_int8 import groups_of
from anchorkit.export.int8_report import Outcome, Quantisation
from anchorkit.models import MODELS
from anchorkit.network.weights import ConvWeights
from tests.export.test_export import every_layer, runtimes
from tests.helpers import cfg_text, noise, picture, run_onnx, write


def test_outputs_that_meet_share_a_range():
    groups = groups_of(MODELS["yolov3-tiny"].build(1))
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


def fragile_model(output):
    """It finds one 16×16 box in the middle of a white 32×32 image. Layer 2 spoils one output in 8 bits.

    Layer 1 gives the constants 1,000 and 1. In a range of 1,000 the 1 is rounded to 0, and layer 2 needs it
    for the width (`output` 2) or the objectness (4). The width then grows by 38%, for an IoU of 0.725.
    """
    layers = "conv filters=2 activation=linear", "conv filters=6 activation=linear"
    cfg = cfg_text(
        "maxpool size=32 stride=32", *layers, "yolo classes=1 num=1 anchors=16,16", width=32, height=32
    )
    kernel = np.zeros((6, 2, 1, 1), np.float32)
    bias = np.array([0, 0, 0, 0, 9, 9], np.float32)
    shift = {2: -np.log(0.725), 4: -30}[output]
    bias[output] += shift
    kernel[output, 1] = -shift
    constants = ConvWeights(np.full((2, 3, 1, 1), 1e-4, np.float32), np.array([1000, 1], np.float32))
    return Model(Network.from_cfg(cfg), {1: constants, 2: ConvWeights(kernel, bias)}, ("box",))


@pytest.fixture(params=["labelled", "unlabelled"])
def white(request, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    Image.new("RGB", (32, 32), "white").save(folder / "a.png")
    if request.param == "labelled":
        write(folder / "a.txt", "0 .5 .5 .5 .5")
        write(folder / "classes.txt", "box")
    return folder


def quantised(model, data, out, **options):
    outcomes = []
    export_onnx(model, out, int8=True, calibrate=data, report=outcomes.append, **options)
    return outcomes[0]


@pytest.mark.parametrize("output", [2, 4], ids=["only AP falls", "AP50 falls"])
def test_a_layer_that_costs_either_score_stays_in_float(white, tmp_path, output):
    outcome = quantised(fragile_model(output), white, tmp_path / "a.onnx")
    assert (outcome.int8_layers, outcome.float_layers) == ((1,), (2,))
    assert (outcome.after.map50, outcome.after.map) == pytest.approx((1, 1))
    assert Detector(tmp_path / "a.onnx")(white / "a.png").xyxy == pytest.approx(
        np.array([[8, 8, 24, 24]]), abs=0.01
    )


def test_a_loss_within_the_budget_is_taken_and_reported(white, tmp_path):
    outcome = quantised(fragile_model(2), white, tmp_path / "a.onnx", budget=0.55)
    assert outcome.float_layers == ()
    assert (outcome.after.map50, outcome.after.map) == pytest.approx((1, 0.5))  # 5 of COCO's 10 IoU levels


def test_nothing_is_written_if_no_layer_fits(white, tmp_path):
    cfg = cfg_text(
        "maxpool size=32 stride=32",
        "conv filters=6 activation=linear",
        "yolo classes=1 num=1 anchors=16,16",
        width=32,
        height=32,
    )
    kernel = np.zeros((6, 3, 1, 1), np.float32)
    kernel[4, :, 0, 0] = 10_000, -10_000, 30  # in steps of 10,000/63, the 30 is rounded to 0
    weights = {1: ConvWeights(kernel, np.array([0, 0, 0, 0, -20, 9], np.float32))}
    with pytest.raises(AnchorkitError, match="no layer can go to 8 bits"):
        quantised(Model(Network.from_cfg(cfg), weights, ("box",)), white, tmp_path / "a.onnx")
    assert not (tmp_path / "a.onnx").exists()


def test_python_is_told_of_a_file_that_is_no_smaller(white, tmp_path, caplog):
    quantised(fragile_model(2), white, tmp_path / "a.onnx")
    assert "The INT8 file is no smaller than the float32 one" in caplog.text


@pytest.mark.parametrize(
    ("milliseconds", "file_bytes", "int8_layers", "said"),
    [
        (5, 300, 5, []),
        (10, 300, 5, ["no faster"]),
        (9.5, 950, 5, ["hardly smaller", "hardly faster"]),
        (5, 1001, 1, ["Only 1 of 5 convolutions", "1,001 bytes against 1,000"]),
    ],
)
def test_each_gain_that_is_missing_is_named(milliseconds, file_bytes, int8_layers, said):
    before, after = Outcome("openvino", 10, 1000), Outcome("openvino", milliseconds, file_bytes)
    layers = tuple(range(5))
    shortfalls = Quantisation(before, after, "", 0.01, layers[:int8_layers], layers[int8_layers:]).shortfalls
    assert all(words in message for words, message in zip(said, shortfalls, strict=True))


def test_the_figures_are_those_of_the_files(cli, shapes_model, shapes, tmp_path):
    files = {"before": tmp_path / "float.onnx", "after": tmp_path / "int8.onnx"}
    cli("export", shapes_model, "--out", files["before"], "--nms")
    options = "--nms", "--int8", "--calibrate", shapes, "--budget", 1, "--json"
    found = cli("export", shapes_model, "--out", files["after"], *options).json["int8"]
    for side, path in files.items():
        scores = evaluate(path, shapes)
        assert (found[side]["map50"], found[side]["map"]) == pytest.approx(
            (scores.map50, scores.map), abs=1e-3
        )
        assert found[side]["file_bytes"] == path.stat().st_size
    assert (found["float_layers"], Detector(files["after"]).precision) == ([], "int8")
    assert found["after"]["file_bytes"] < 0.45 * found["before"]["file_bytes"]


def test_a_plain_folder_of_images(cli, shapes_model, shapes, tmp_path):
    images = shutil.copytree(shapes / "images/val", tmp_path / "photos")
    options = "--int8", "--calibrate", images, "--budget", 1
    assert "the float model's own" in cli("export", shapes_model, "--out", tmp_path / "a.onnx", *options).out
    assert cli("export", shapes_model, "--out", tmp_path / "b.onnx", "--int8").code == 2


@runtimes
def test_it_runs_everywhere(tmp_path, run):
    model = every_layer()
    picture(tmp_path / "a.jpg")
    path = export_onnx(model, tmp_path / "a.onnx", raw=True, int8=True, calibrate=tmp_path, budget=1)
    images = noise(model.network)
    assert np.abs(run(path, images)[0] - run_onnx(model, images)[0]).mean() < 0.02


def test_labels_that_cannot_show_damage_are_not_trusted(cli, shapes_model, shapes, tmp_path):
    names = write(tmp_path / "a.names", "x\ny\nz")
    options = "--int8", "--calibrate", shapes, "--names", names, "--budget", 1
    done = cli("export", shapes_model, "--out", tmp_path / "a.onnx", *options)
    assert ("labels cannot check" in done.err, "the float model's own" in done.out) == (True, True)
