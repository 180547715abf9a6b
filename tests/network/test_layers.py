"""Hand-worked answers, from both backends."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from anchorkit import Network
from anchorkit.backends.onnx_graph import build_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.backends.pytorch import TorchNetwork, TorchOps
from anchorkit.network.weights import ConvWeights
from tests.helpers import cfg_text, constant_model, noise, random_model, small_detector


@pytest.fixture(params=["onnx", "torch"])
def forward(request):
    def run(model, images, raw=True):
        images = np.asarray(images, np.float32)
        if request.param == "onnx":
            return OnnxRunner(build_onnx(model, raw=raw).SerializeToString())(images)
        net = TorchNetwork(model).eval()
        return [x.detach().numpy() for x in net(torch.tensor(images))] if raw else net.predict(images)

    return run


def test_reorg_is_not_space_to_depth(forward):
    model = random_model(cfg_text("reorg stride=2", width=4, height=4, channels=4))
    (out,) = forward(model, np.arange(64).reshape(1, 4, 4, 4))
    assert out.shape == (1, 16, 2, 2)
    assert out.ravel()[:8].tolist() == [0, 2, 4, 6, 16, 18, 20, 22]


def test_max_pool_pads_right_and_below_with_minus_infinity(forward):
    model = random_model(cfg_text("maxpool size=2 stride=1", width=2, height=2, channels=1))
    assert forward(model, [[[[-1, -2], [-3, -4]]]])[0].tolist() == [[[[-1, -2], [-3, -4]]]]


def test_max_pool_keeps_an_odd_last_column(forward):
    model = random_model(cfg_text("maxpool size=2 stride=2", width=3, height=2, channels=1))
    assert forward(model, [[[[-1, -2, -3], [-4, -5, -6]]]])[0].tolist() == [[[[-1, -3]]]]


def test_batch_norm_adds_epsilon_under_the_root(forward):
    model = random_model(cfg_text("conv batch_normalize=1 activation=linear", width=1, height=1, channels=1))
    one = np.ones((1, 1, 1, 1), np.float32)
    layer = ConvWeights(one, np.zeros(1, np.float32), np.array([[1], [0], [1e-5]], np.float32))
    for weights in (layer, layer.with_unit_variance()):
        assert forward(replace(model, weights={0: weights}), one)[0].item() == pytest.approx(223.6, abs=0.01)


def test_a_classifiers_tail(forward):
    model = random_model(cfg_text("dropout", "avgpool", "softmax", "cost", width=2, height=1, channels=2))
    (out,) = forward(model, [[[[0, 0]], [[0, 2 * math.log(3)]]]])
    assert out.ravel() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("kind", "options", "x", "scores"),
    [
        ("region", "", 2.75, [0.125, 0.375]),
        ("yolo", "", 2.75, [0.25, 0.375]),
        ("yolo", "scale_x_y=2", 3, [0.25, 0.375]),
    ],
)
def test_decode(forward, kind, options, x, scores):
    # σ(ln 3) = 0.75. The slot is row 1, column 2, anchor 1 (40×24) of a 6×4 grid of stride 16.
    slot = [math.log(3), 0, math.log(2), 0, 0, 0, math.log(3)]
    model = constant_model(small_detector(kind, options=options, width=96), [slot, slot])
    boxes, found = forward(model, noise(model.network), raw=False)
    assert boxes.shape == (1, 48, 4)
    assert boxes[0, 17] == pytest.approx([16 * x - 40, 24 - 12, 16 * x + 40, 24 + 12], abs=1e-4)
    assert found[0, 17] == pytest.approx(scores)


def test_a_huge_size_logit_decodes_to_a_finite_box(forward):
    model = constant_model(small_detector(), [[0, 0, 100, 100, 0, 0, 0]] * 2)
    assert np.isfinite(forward(model, noise(model.network), raw=False)[0]).all()


@pytest.mark.parametrize("options", ["", "scale_x_y=1.2"])
def test_encode_inverts_decode(options):
    (head,) = Network.from_cfg(small_detector(options=options, width=96)).heads
    slots = torch.tensor(np.random.default_rng(0).normal(size=(48, 7)), dtype=torch.float32)
    boxes = head.decode_boxes(TorchOps(slots.device), slots, head.slot_cells, head.slot_anchors)
    encoded = head.encode_boxes(boxes.numpy(), head.slot_cells, head.slot_anchors)
    assert encoded == pytest.approx(torch.cat([slots[:, :2].sigmoid(), slots[:, 2:4]], 1).numpy(), abs=1e-4)
