"""Whole networks beside OpenCV 4 and Darknet."""

import numpy as np
import pytest
import torch

from anchorkit import Resize, load_model
from anchorkit.backends.onnx_graph import build_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.network import read_network, save_model
from anchorkit.network.architectures import ARCHITECTURES
from tests.helpers import constant_model, noise, random_model, small_detector


def assert_raw_outputs_match(model, images, expected, tolerance=1e-3):
    with torch.no_grad():
        from_torch = [x.numpy() for x in TorchNetwork(model).eval()(torch.tensor(images))]
    from_onnx = OnnxRunner(build_onnx(model, raw=True).SerializeToString())(images)
    for outputs in (from_torch, from_onnx):
        for ours, theirs in zip(outputs, expected, strict=True):
            peak = np.abs(theirs).max()
            assert ours.std(axis=(2, 3)).mean() > 3 * tolerance * peak, (
                "the signal has died, so anything would pass"
            )
            print(f"difference over peak: {np.abs(ours.ravel() - theirs.ravel()).max() / peak:.1e}")
            assert np.abs(ours.ravel() - theirs.ravel()).max() < tolerance * peak


def feeders(network):
    return [f"conv_{head.index - 1}" for head in network.heads]


@pytest.mark.parametrize("name", ["yolov2-voc", "yolov2-tiny-voc", "yolov3-tiny"])
def test_stock_cfgs_match_opencv(shared, opencv4, tmp_path, name):
    cfg = shared / "cfg" / f"{name}.cfg"
    model = random_model(read_network(cfg))
    save_model(model, tmp_path / "a.cfg")
    images = noise(model.network)
    expected = opencv4(cfg, tmp_path / "a.weights", images, feeders(model.network))
    assert_raw_outputs_match(load_model(cfg, weights=tmp_path / "a.weights"), images, expected)


@pytest.mark.parametrize("name", ["yolov3-mobile", "yolov2-mobile"])
def test_our_own_cfgs_match_opencv(opencv4, tmp_path, name):
    model = random_model(ARCHITECTURES[name].build(3).with_resize(Resize("160x96")))
    save_model(model, tmp_path / "a.cfg")
    images = noise(model.network)
    assert_raw_outputs_match(
        model, images, opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", images, feeders(model.network))
    )


@pytest.mark.parametrize("name", ["yolo-fastest-1.1/yolo-fastest-1.1", "yolo-lite/tiny-yolov2-trial3"])
def test_real_models_match_opencv(shared, opencv4, name):
    cfg = shared / "models" / f"{name}.cfg"
    model = load_model(cfg)
    images = noise(model.network)
    expected = opencv4(cfg, cfg.with_suffix(".weights"), images, feeders(model.network))
    assert_raw_outputs_match(model, images, expected, 1e-2)  # OpenCV's batch-norm ε is a tenth of Darknet's


def test_non_square_yolov2_matches_darknet(darknet, tmp_path):
    model = random_model(ARCHITECTURES["yolov2"].build(2).with_resize(Resize("160x96")))
    save_model(model, tmp_path / "a.cfg")
    images = noise(model.network)
    assert_raw_outputs_match(model, images, [darknet(tmp_path / "a.cfg", images)])


@pytest.mark.parametrize(
    ("kind", "options"), [("region", "thresh=.6"), ("yolo", ""), ("yolo", "scale_x_y=2")]
)
def test_opencv_decodes_the_same_boxes_and_keeps_low_scores(opencv4, tmp_path, kind, options):
    model = constant_model(
        small_detector(kind, options=options, width=96), [[1, -1, 0.3, -0.2, -1.4, 0, 0.5]] * 2
    )
    save_model(model, tmp_path / "a.cfg")
    images = noise(model.network)
    (theirs,) = opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", images)
    boxes, scores = (x[0] for x in OnnxRunner(build_onnx(model).SerializeToString())(images))
    centres, sides = theirs[:, :2] * (96, 64), theirs[:, 2:4] * (96, 64)
    assert boxes == pytest.approx(np.hstack([centres - sides / 2, centres + sides / 2]), abs=1e-3)
    assert scores.max() < 0.2
    kept = theirs[:, 5] > 0  # OpenCV's [region] runs NMS itself
    assert kept.all() if kind == "yolo" else kept.mean() > 0.5
    assert scores[kept] == pytest.approx(theirs[kept, 5:], abs=1e-5)
