"""Exports in other runtimes."""

import re
import shutil
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from anchorkit import AnchorkitError, Detector, export_header, export_onnx, load_model
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.backends.openvino_runtime import shared_core
from anchorkit.media.images import fit, read_image
from tests.helpers import cfg_text, constant_model, need, noise, random_model, run_onnx, small_detector, write


def in_onnx_runtime(path, images):
    return OnnxRunner(path.read_bytes())(images)


def in_opencv5(path, images):
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images)
    return net.forward([output.name for output in onnx.load(path).graph.output])


def in_openvino(path, images):
    compiled = shared_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled(images).to_tuple()


runtimes = pytest.mark.parametrize("run", [in_onnx_runtime, in_opencv5, in_openvino])


def every_layer():
    conv = "conv filters=8 size=3 pad=1 batch_normalize=1 activation="
    layers = f"""{conv}mish stride=2; {conv}swish dilation=2 groups=2; route layers=-1 groups=2 group_id=1
        {conv}relu6; shortcut from=-2 activation=leaky; sam from=0; avgpool; scale_channels from=-2
        reorg3d stride=2; maxpool size=5; reorg stride=2; upsample; dropout
        conv filters=14 activation=logistic; yolo classes=2 num=2 anchors=9,9,20,9 new_coords=1 scale_x_y=2"""
    return random_model(cfg_text(*re.split("[;\n]", layers), width=48, height=32))


@runtimes
@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("raw", [False, True])
def test_every_layer_runs_everywhere(tmp_path, run, half, raw):
    model = every_layer()
    images = noise(model.network, 2)
    found = run(export_onnx(model, tmp_path / "a.onnx", raw=raw, half=half), images)
    for theirs, ours in zip(found, run_onnx(model, images, raw), strict=True):
        assert np.abs(theirs - ours).max() < (0.02 if half else 1e-4) * np.abs(ours).max()


@runtimes
def test_nms_in_the_graph_gives_each_image_its_detections(tmp_path, run, shapes_model, shapes):
    model = load_model(shapes_model)
    photos = [fit(read_image(path), model.resize) for path in sorted(shapes.glob("images/val/*"))[:3]]
    path = export_onnx(model, tmp_path / "a.onnx", nms=True, threshold=0.1, max_detections=20)
    (rows,) = run(path, np.stack(photos).transpose(0, 3, 1, 2).astype(np.float32) / 255)
    assert rows.shape == (3, 20, 6)
    for photo, theirs in zip(photos, rows, strict=True):
        ours = Detector(path, threshold=0.1, max_detections=20, clip=False)(photo)
        assert theirs[: len(ours)] == pytest.approx(
            np.column_stack([ours.xyxy, ours.scores, ours.class_ids]), abs=1e-2
        )
        assert (len(ours) > 0, theirs[len(ours) :].any()) == (True, False)


@pytest.mark.parametrize(
    "options", [["--half"], ["--nms"], ["--batch", 3], ["--raw", "--half", "--batch", 2]]
)
def test_every_export_serves_as_a_model(cli, tmp_path, shapes_model, shapes, options):
    assert cli("export", shapes_model, "--out", tmp_path / "a.onnx", *options).code == 0
    ours, theirs = (
        Detector(model)(shapes / "images/val/0000.jpg") for model in (shapes_model, tmp_path / "a.onnx")
    )
    assert len(ours)
    assert theirs.scores == pytest.approx(ours.scores, abs=0.01)
    assert np.sort(theirs.xyxy, 0) == pytest.approx(np.sort(ours.xyxy, 0), abs=0.5)  # near ties may swap


def crowd_model():
    """It finds a 4×4 box in each of its 400 cells, scoring 0.5."""
    found = [0, 0, np.log(1 / 4), np.log(1 / 8), 20, 0]
    return constant_model(small_detector(classes=1, width=320, height=320), [found, [0, 0, 0, 0, -20, 0]])


@runtimes
@pytest.mark.parametrize(
    ("options", "rows", "found"),
    [
        ({}, 400, 400),
        ({"batch": 2}, 400, 400),
        ({"threshold": 0.6}, 300, 0),
        ({"max_detections": 50}, 50, 50),
    ],
)
def test_nms_in_the_graph_loses_no_object_unless_limited(tmp_path, run, options, rows, found):
    model = crowd_model()
    path = export_onnx(model, tmp_path / "a.onnx", nms=True, **options)
    (detections,) = run(path, noise(model.network, 2))
    assert detections.shape == (2, rows, 6)
    assert [len(np.unique(one[one[:, 4] > 0], axis=0)) for one in detections] == [found, found]
    assert len(Detector(path)(np.zeros((320, 320, 3), np.uint8))) == 400


def test_the_command_says_how_many_rows_there_are(cli, shapes_model, tmp_path):
    command = "export", shapes_model, "--out", tmp_path / "a.onnx", "--nms", "--size", 320, "--overwrite"
    assert "Nx300x6, and has more rows when" in cli(*command).out
    assert "Nx20x6: at most 20 detections" in cli(*command, "--max-detections", 20).out


def test_what_float16_cannot_hold_is_not_kept(tmp_path):
    model = random_model(small_detector())
    huge = {**model.weights, 4: replace(model.weights[4], kernel=model.weights[4].kernel * 1e6)}
    with pytest.raises(AnchorkitError, match="float16"):
        export_onnx(replace(model, weights=huge), tmp_path / "a.onnx", half=True)
    assert not list(tmp_path.iterdir())


def test_a_classifier_exports_its_probabilities(tmp_path):
    model = random_model(cfg_text("conv filters=5", "avgpool", "softmax", "cost"))
    (out,) = in_opencv5(export_onnx(model, tmp_path / "a.onnx"), noise(model.network))
    assert (out.shape, out.sum()) == ((1, 5, 1, 1), pytest.approx(1))


def test_the_c_header_compiles_and_names_stay_text(tmp_path):
    need(shutil.which("cc"), "a C compiler")
    names = ('"};*/ ??/ \\n%s', "猫1 é")
    export_header(replace(random_model(small_detector("region")), names=names), tmp_path / "2 cats.h")
    source = """#include <stdio.h>
        #include "2 cats.h"
        int main(void) {
            printf("%s|%s|%d|", model_2_cats_names[0], model_2_cats_names[1], MODEL_2_CATS_HEAD0_GRID_WIDTH);
            printf("%g|%g", model_2_cats_head0_anchors_pixels[2], model_2_cats_head0_anchors_cells[2]);
        }"""
    subprocess.run(
        ["cc", "-std=c99", "-Wall", "-Werror", write(tmp_path / "a.c", source), "-o", tmp_path / "a"],
        check=True,
    )
    assert subprocess.check_output(tmp_path / "a").decode() == "|".join([*names, "4", "40", "2.5"])
