import copy
import struct

import numpy as np
import pytest
import torch

from anchorkit import AnchorkitError, Anchors, load_model
from anchorkit.network import save_model
from anchorkit.network.weights import WeightsFile
from tests.helpers import cfg_text, random_model, small_detector, write


@pytest.fixture
def saved(tmp_path):
    save_model(random_model(small_detector()), tmp_path / "a.cfg")
    return tmp_path / "a.cfg"


@pytest.mark.parametrize("header", [struct.pack("<4i", 0, 1, 0, 7), struct.pack("<3iq", 0, 2, 5, 7)])
def test_both_headers_and_the_order_of_the_arrays(tmp_path, header):
    cfg = write(tmp_path / "a.cfg", cfg_text("conv filters=2 batch_normalize=1", channels=1))
    write(tmp_path / "a.weights", header + np.arange(10, dtype="<f4").tobytes())
    model = load_model(cfg)
    layer = model.weights[0]
    assert (layer.bias.tolist(), layer.norm.tolist()) == ([0, 1], [[2, 3], [4, 5], [6, 7]])
    assert (layer.kernel.ravel().tolist(), model.seen) == ([8, 9], 7)


def test_loading_and_saving_changes_no_byte(saved, tmp_path):
    save_model(load_model(saved), tmp_path / "b.cfg")
    for suffix in (".cfg", ".weights", ".names"):
        assert (tmp_path / f"b{suffix}").read_bytes() == saved.with_suffix(suffix).read_bytes()
    with pytest.raises(AnchorkitError, match="already exists"):
        save_model(load_model(saved), saved)


@pytest.mark.parametrize("change", [-4, -1, 4])
def test_weights_of_the_wrong_length_give_both_sizes(saved, change):
    data = saved.with_suffix(".weights").read_bytes()
    write(saved.with_suffix(".weights"), (data + bytes(4))[: len(data) + change])
    with pytest.raises(AnchorkitError, match=f"has {len(data) + change:,} bytes, but .* needs {len(data):,}"):
        load_model(saved)


def test_a_real_short_file(shared):
    with pytest.raises(AnchorkitError, match=r"2,289,284 bytes.*2,296,772"):
        load_model(shared / "models" / "yolo-lite" / "tiny-yolov2-trial8.cfg")


def test_a_partial_file_must_end_at_a_layer(saved, tmp_path):
    network, data = load_model(saved).network, saved.with_suffix(".weights").read_bytes()
    first_layer = 20 + 4 * (4 * 8 + 8 * 27)
    assert list(
        WeightsFile.read(write(tmp_path / "p", data[:first_layer])).unpack(network, partial=True)
    ) == [0]
    with pytest.raises(AnchorkitError, match="does not end at a layer"):
        WeightsFile.read(write(tmp_path / "p", data[: first_layer + 4])).unpack(network, partial=True)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a Darknet weights file"),
        (lambda data: b"<!doctype html><title>Not found</title>", "not a Darknet weights file"),
        (lambda data: data[:-4] + struct.pack("<f", np.nan), "layer 4 holds NaN"),
    ],
)
def test_damaged_weights(saved, damage, cause):
    write(saved.with_suffix(".weights"), damage(saved.with_suffix(".weights").read_bytes()))
    with pytest.raises(AnchorkitError, match=cause):
        load_model(saved)


def test_names_are_its_own_else_the_only_ones_that_fit_else_numbers(saved, tmp_path):
    write(tmp_path / "pets.names", "cat\ndog\n")
    three = write(tmp_path / "three.names", "a\nb\nc\n")
    assert load_model(saved).names == ("class 0", "class 1")
    saved.with_suffix(".names").unlink()
    assert load_model(saved).names == ("cat", "dog")
    other = write(tmp_path / "other.names", "x\ny")
    assert load_model(saved).names == ("0", "1")
    assert load_model(saved, names=other).names == ("x", "y")
    with pytest.raises(AnchorkitError, match="3 names for a model of 2 classes"):
        load_model(saved, names=three)


def test_new_anchors_must_fit_the_weights(saved):
    assert load_model(saved).with_anchors(Anchors([[1, 2], [3, 4]])).anchors.shapes.tolist() == [
        [1, 2],
        [3, 4],
    ]
    with pytest.raises(AnchorkitError, match="do not fit"):
        load_model(saved).with_anchors(Anchors([[1, 2]]))


def test_the_torch_module_is_ordinary_and_leads_back_to_the_same_bytes(saved, tmp_path):
    model, state = load_model(saved), torch.get_rng_state()
    module = copy.deepcopy(model.to_torch())
    assert torch.equal(state, torch.get_rng_state())
    assert {torch.nn.Conv2d, torch.nn.BatchNorm2d} < set(map(type, module.modules()))
    assert sum(parameter.numel() for parameter in module.parameters()) == model.network.parameters
    save_model(module.to_model(), tmp_path / "b.cfg")
    assert (tmp_path / "b.weights").read_bytes() == saved.with_suffix(".weights").read_bytes()
    module(torch.rand(2, 3, 32, 96))[0].sum().backward()
    torch.optim.SGD(module.parameters(), 1).step()
    assert not np.array_equal(
        module.requires_grad_(False).to_model().weights[0].kernel, model.weights[0].kernel
    )
