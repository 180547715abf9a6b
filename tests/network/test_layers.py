"""Hand-worked answers, from both backends."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from anchorkit import Network
from anchorkit.backends.pytorch import TorchOps
from anchorkit.network.weights import ConvWeights
from tests.helpers import cfg_text, constant_model, noise, random_model, run_onnx, small_detector


@pytest.fixture(params=["onnx", "torch"])
def forward(request):
    def run(model, images, raw=True):
        images = np.asarray(images, np.float32)
        if request.param == "onnx":
            return run_onnx(model, images, raw)
        net = model.to_torch()
        return [x.detach().numpy() for x in (net if raw else net.decode)(torch.tensor(images))]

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
    boxes = head.decode_boxes(TorchOps(slots.device), slots, head.slot_grid)
    encoded = head.encode_boxes(boxes.numpy(), head.slot_grid)
    assert encoded == pytest.approx(torch.cat([slots[:, :2].sigmoid(), slots[:, 2:4]], 1).numpy(), abs=1e-4)


def layers_on(forward, values, *layers):
    channels, height, width = values.shape
    return forward(
        random_model(cfg_text(*layers, width=width, height=height, channels=channels)), values[None]
    )[0][0]


VALUES = np.random.default_rng(0).normal(size=(4, 4, 6)).astype(np.float32)
COPY = "maxpool size=1"


def test_reorg3d_by_a_slow_loop(forward):
    out = layers_on(forward, VALUES, "reorg3d stride=2")
    for a, b, c, y, x in np.ndindex(2, 2, 4, 2, 3):
        assert out[(2 * a + b) * 4 + c, y, x] == VALUES[c, 2 * y + a, 2 * x + b]


def test_a_grouped_route_takes_its_share_of_each_layer(forward):
    out = layers_on(forward, VALUES, COPY, "route layers=0,0", "route layers=0,1 groups=2 group_id=1")
    assert np.array_equal(out, VALUES[[2, 3, 0, 1, 2, 3]])


def test_shortcuts_add_the_channels_that_both_have(forward):
    half = "route layers=0 groups=2 group_id=1"
    assert np.allclose(layers_on(forward, VALUES, COPY, half, "shortcut from=0"), VALUES[2:] + VALUES[:2])
    out = layers_on(forward, VALUES, COPY, half, "route layers=0", "shortcut from=1,0")
    assert np.allclose(out, 2 * VALUES + np.vstack([VALUES[2:], 0 * VALUES[2:]]), atol=1e-6)


@pytest.mark.parametrize(
    ("layers", "factors"),
    [
        (["sam from=0"], VALUES),
        (["avgpool", "scale_channels from=0"], VALUES.mean((1, 2), keepdims=True)),
        (["route layers=0 groups=4", "scale_channels from=0 scale_wh=1"], VALUES[:1]),
    ],
)
def test_products(forward, layers, factors):
    assert np.allclose(layers_on(forward, VALUES, COPY, *layers), VALUES * factors, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mish", [-0.30340, 0.86510, 100, 0]),
        ("swish", [-0.26894, 0.73106, 100, 0]),
        ("relu6", [0, 1, 6, 0]),
        ("relie", [-0.01, 1, 100, -1]),
        ("tanh", [-0.76159, 0.76159, 1, -1]),
    ],
)
def test_activations(forward, name, expected):
    halves = np.array([[[-1, 1, 100, -100]]]) / 2
    out = layers_on(forward, halves, COPY, f"shortcut from=0 activation={name}")
    assert out.ravel() == pytest.approx(expected, abs=1e-4)


def test_dilation_by_a_slow_loop(forward):
    text = "conv filters=2 groups=2 size=3 pad=1 stride=2 dilation=2 activation=linear"
    model = random_model(cfg_text(text, width=6, height=4, channels=4))
    out, weights, padded = (
        forward(model, VALUES[None])[0][0],
        model.weights[0],
        np.pad(VALUES, [(0, 0), (2, 2), (2, 2)]),
    )
    assert out.shape == (2, 2, 3)
    for f, y, x in np.ndindex(out.shape):
        window = padded[2 * f : 2 * f + 2, 2 * y : 2 * y + 5 : 2, 2 * x : 2 * x + 5 : 2]
        assert out[f, y, x] == pytest.approx((window * weights.kernel[f]).sum() + weights.bias[f], abs=1e-5)


def test_new_coords(forward):
    cfg = small_detector(options="new_coords=1 scale_x_y=2", width=96).replace("=linear", "=logistic")
    model = constant_model(cfg, [[math.log(3), 0, math.log(3), 0, 0, 0, math.log(3)]] * 2)
    boxes, scores = forward(model, noise(model.network), raw=False)
    assert boxes[0, 17] == pytest.approx([48 - 45, 24 - 12, 48 + 45, 24 + 12], abs=1e-4)  # 4·0.75²·40 = 90
    assert scores[0, 17] == pytest.approx([0.25, 0.375])
