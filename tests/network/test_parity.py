"""Whole networks beside OpenCV 4 and Darknet."""

import json

import numpy as np
import pytest
import torch

from anchorkit import Detector, Resize, load_model
from anchorkit.media.images import read_image, size_of
from anchorkit.models import MODELS
from anchorkit.network import read_network, save_model
from tests.helpers import cfg_text, constant_model, noise, random_model, run_onnx, small_detector

STOCK = """darknet19 darknet19_448 yolov2 yolov2-voc yolov2-tiny yolov2-tiny-voc yolov3 yolov3-spp yolov3-tiny
yolov3-tiny-prn yolov3-tiny_3l yolov4 yolov4-csp yolov4-tiny yolov7-tiny""".split()  # noqa: SIM905
REAL = """MobileNetV2-YOLO-Fastest-voc-v2 tiny-yolov2-trial3 tiny-yolov2-trial3-noBatch yolo-fastest
yolo-fastest-1.1 yolo-fastest-1.1-xl yoloface-50k""".split()  # noqa: SIM905


def settled(model):
    """With batch norm's statistics measured, the signal neither dies nor explodes in a deep network.

    Large kernels give large variances, so that OpenCV's other ε does not matter. The biases keep
    a hundred random layers from amplifying rounding errors.
    """
    net = model.to_torch().train()
    with torch.no_grad():
        for block in net.blocks.values():
            if block.norm:
                block.norm.momentum = 1
                block.conv.weight *= 30
                block.norm.bias += 0.5
        net(torch.tensor(noise(model.network, 2)))
    return net.to_model()


def assert_raw_outputs_match(model, images, expected, tolerance=1e-3):
    with torch.no_grad():
        from_torch = [x.numpy() for x in model.to_torch()(torch.tensor(images))]
    from_onnx = run_onnx(model, images)
    for outputs in (from_torch, from_onnx):
        for ours, theirs in zip(outputs, expected, strict=True):
            peak = np.abs(theirs).max()
            assert ours.std(axis=(2, 3)).mean() > 3 * tolerance * peak, (
                "the signal has died, so anything would pass"
            )
            print(f"difference over peak: {np.abs(ours.ravel() - theirs.ravel()).max() / peak:.1e}")
            assert np.abs(ours.ravel() - theirs.ravel()).max() < tolerance * peak


def feeders(network):
    """OpenCV's names for the layers that enter the heads."""
    layers = [network.layers[head.index - 1] for head in network.heads]
    return [
        f"conv_{x.index}" if x.activation == "linear" else f"{x.activation}_{x.index + 1}" for x in layers
    ]


@pytest.mark.parametrize("name", STOCK)
def test_stock_cfgs_match_opencv(shared, opencv4, tmp_path, name):
    network = read_network(shared / "cfg" / f"{name}.cfg").with_resize(Resize("160x128"))
    model = settled(random_model(network))
    save_model(model, tmp_path / "a.cfg")
    images, loaded = noise(network), load_model(tmp_path / "a.cfg")
    if not network.heads:
        (theirs,) = opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", images)
        for ours in (
            run_onnx(loaded, images)[0],
            loaded.to_torch()(torch.tensor(images))[0].detach().numpy(),
        ):
            assert np.abs(ours.ravel() - theirs.ravel()).max() < 1e-3 * theirs.max() < 0.1 * theirs.std()
    else:
        expected = opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", images, feeders(network))
        assert_raw_outputs_match(loaded, images, expected)


def test_every_stock_cfg_and_real_model_is_tried(shared):
    assert {path.stem for path in shared.glob("cfg/*.cfg")} == set(STOCK)
    assert {path.stem for path in shared.glob("reference/*.json")} == set(REAL)


@pytest.mark.parametrize("name", ["yolov3-mobile", "yolov2-mobile"])
def test_our_own_cfgs_match_opencv(opencv4, tmp_path, name):
    model = random_model(MODELS[name].build(3).with_resize(Resize("160x96")))
    save_model(model, tmp_path / "a.cfg")
    images = noise(model.network)
    assert_raw_outputs_match(
        model, images, opencv4(tmp_path / "a.cfg", tmp_path / "a.weights", images, feeders(model.network))
    )


@pytest.mark.parametrize("name", REAL)
def test_real_models_match_opencv(shared, opencv4, name):
    (cfg,) = shared.glob(f"models/*/{name}.cfg")
    model = load_model(cfg)
    images = noise(model.network)
    expected = opencv4(cfg, cfg.with_suffix(".weights"), images, feeders(model.network))
    assert_raw_outputs_match(model, images, expected, 1e-2)  # OpenCV's batch-norm ε is a tenth of Darknet's


def test_non_square_yolov2_matches_darknet(darknet, tmp_path):
    model = random_model(MODELS["yolov2"].build(2).with_resize(Resize("160x96")))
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
    boxes, scores = (x[0] for x in run_onnx(model, images, raw=False))
    centres, sides = theirs[:, :2] * (96, 64), theirs[:, 2:4] * (96, 64)
    assert boxes == pytest.approx(np.hstack([centres - sides / 2, centres + sides / 2]), abs=1e-3)
    assert scores.max() < 0.2
    kept = theirs[:, 5] > 0  # OpenCV's [region] runs NMS itself
    assert kept.all() if kind == "yolo" else kept.mean() > 0.5
    assert scores[kept] == pytest.approx(theirs[kept, 5:], abs=1e-5)


@pytest.mark.parametrize("name", REAL)
def test_real_models_find_what_darknet_does(shared, name):
    """Either side may keep a box that the other has just under the threshold."""
    (cfg,) = shared.glob(f"models/*/{name}.cfg")
    detector, worst = Detector(cfg, resample="darknet", threshold=0.23, clip=False), 0
    for frame in json.loads((shared / "reference" / f"{name}.json").read_text()):
        image = read_image(shared / "photos" / frame["filename"])
        found, matched = detector(image), set()
        corners = found.xyxy / np.tile(size_of(image), 2)
        ours = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
        for one in frame["objects"]:
            gaps = np.abs(ours - list(one["relative_coordinates"].values())).max(axis=1)
            best = (gaps + (found.class_ids != one["class_id"])).argmin()
            assert (detector.names[found.class_ids[best]], gaps[best] < 0.01) == (one["name"], True)
            matched.add(best)
            worst = max(worst, abs(found.scores[best] - one["confidence"]))
        assert matched >= set(np.flatnonzero(found.scores > 0.27))
    print(f"largest difference in score: {worst:.4f}")
    assert worst < 0.02


def test_a_resnets_strided_shortcut_matches_darknet(darknet, tmp_path):
    conv = "conv size=3 pad=1 activation=leaky filters="
    layers = (
        f"{conv}4",
        f"{conv}6 stride=2",
        "shortcut from=-2 activation=leaky",
        "upsample scale=.5",
        f"{conv}3",
    )
    save_model(
        random_model(cfg_text(*layers, "avgpool", width=12, height=8, net="batch=1")), tmp_path / "a.cfg"
    )
    model = random_model(cfg_text(*layers, width=12, height=8))
    assert_raw_outputs_match(model, noise(model.network), [darknet(tmp_path / "a.cfg", noise(model.network))])
