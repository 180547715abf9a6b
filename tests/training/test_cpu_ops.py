"""The faster step on a CPU computes what PyTorch's own operations do."""

import copy
import subprocess
import sys

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn.functional import silu

from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.training.device import network_to_train
from tests.helpers import cfg_text, random_model

if sys.platform != "linux":
    pytest.skip("the fused kernels are for Linux", allow_module_level=True)

from anchorkit.training.cpu.ops import norm_and_swish, start_kernels

CPU = torch.device("cpu")
TOLERANCES = {torch.float32: 2e-4, torch.bfloat16: 0.02}


@pytest.fixture(autouse=True, scope="module")
def _started():
    start_kernels(torch.float32)


def results(function, x, norm, y_grad):
    x = x.clone().requires_grad_()
    y = function(x, norm)
    y.backward(y_grad)
    return y, x.grad, norm.weight.grad, norm.bias.grad, norm.running_mean, norm.running_var


@pytest.mark.parametrize("dtype", TOLERANCES)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(1, 70), st.integers(2, 9), st.integers(2, 9)),
    mean=st.sampled_from([0, -3, 20]),
    spread=st.sampled_from([1, 100]),
)
@example(shape=(8, 600, 1, 1), mean=0, spread=1)  # A pixel is longer than a block.
def test_the_kernels_agree_with_pytorch_in_float64(dtype, shape, mean, spread):
    generator = torch.Generator().manual_seed(0)
    x, y_grad = torch.randn(2, *shape, generator=generator).to(dtype)
    x = x + mean
    norm = torch.nn.BatchNorm2d(shape[1])
    with torch.no_grad():
        norm.weight.normal_(0, spread, generator=generator)
        norm.bias.normal_(generator=generator)
    exact = results(lambda x, norm: silu(norm(x)), x.double(), copy.deepcopy(norm).double(), y_grad.double())
    for ours, theirs in zip(results(norm_and_swish, x, norm, y_grad), exact, strict=True):
        assert (ours - theirs).abs().max() <= TOLERANCES[dtype] * theirs.abs().max()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_divergence_is_passed_on(dtype, bad):
    x = torch.ones(2, 2, 3, 3, dtype=dtype)
    x[1, 0, 1, 1] = bad
    y = norm_and_swish(x, torch.nn.BatchNorm2d(2))
    assert not y[:, 0].isfinite().any()
    assert y[:, 1].isfinite().all()


def swish_model():
    conv = "conv filters=8 size=3 pad=1 batch_normalize=1 activation=swish"
    head = "conv filters=7 activation=linear", "yolo classes=2 num=1 anchors=9,9"
    return random_model(cfg_text(conv, conv, f"{conv} stride=2 groups=8", "route layers=-1,-1", *head))


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-3), (True, 0.1)])
def test_a_network_gets_the_gradients_of_the_plain_one(mixed, tolerance):
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    fused = network_to_train(swish_model(), 2, CPU, frozen=1, mixed_precision=mixed)
    plain = TorchNetwork(swish_model(), frozen=1)
    with torch.autocast("cpu", torch.bfloat16, mixed):
        (raw,) = fused(images)
    raw.square().mean().backward()
    plain(images)[0].square().mean().backward()
    ours, theirs = (
        torch.cat([one.grad.flatten() for one in net.parameters() if one.requires_grad])
        for net in (fused, plain)
    )
    assert (ours - theirs).norm() < tolerance * theirs.norm()
    assert not torch.equal(ours, theirs)  # So the kernels did run.


def test_a_map_of_one_value_is_left_to_pytorch():
    model = swish_model()
    images = torch.ones(1, 3, 1, 1)
    torch.testing.assert_close(network_to_train(model, 1, CPU)(images), TorchNetwork(model)(images))


@pytest.mark.parametrize(("layer", "usable"), [("default", True), ("workqueue", False)])
def test_starting_needs_openmp_and_keeps_the_number_of_threads(monkeypatch, layer, usable):
    monkeypatch.setenv("NUMBA_THREADING_LAYER", layer)
    script = """
import torch
from anchorkit.training.cpu.ops import start_kernels
torch.set_num_threads(1)
print(start_kernels(torch.float32), torch.get_num_threads())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{usable} 1\n"


def test_without_numba_pytorch_does_the_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "anchorkit.training.cpu.ops", None)
    images = torch.rand(2, 3, 64, 64).contiguous(memory_format=torch.channels_last)
    plain = TorchNetwork(swish_model()).to(memory_format=torch.channels_last)
    assert torch.equal(network_to_train(swish_model(), 2, CPU)(images)[0], plain(images)[0])
