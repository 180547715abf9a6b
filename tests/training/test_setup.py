import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from anchorkit import AnchorkitError, Network, read_dataset
from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.models import MODELS, imagenet
from anchorkit.network import save_model
from anchorkit.network.weights import pack_weights
from anchorkit.training.options import TrainOptions
from anchorkit.training.results import RunResult
from anchorkit.training.setup import set_up_detector
from tests.helpers import need, noise, random_model, small_detector, write


@pytest.fixture
def set_up(shapes):
    """Gives the start of a run on labels with these class names, at the model's own size and anchors."""
    data = read_dataset(shapes).cleaned()

    def run(names=("a",), **options):
        labels = replace(data, names=tuple(names), class_ids=0 * data.class_ids)
        return set_up_detector(labels, TrainOptions.parse(anchors="keep", **options), on_cpu=True)

    return run


def saved(model, folder):
    save_model(model, folder / "a.cfg")
    return folder / "a.cfg"


def mobilenet_by_hand(tensors, images):
    """MobileNetV2 with ReLU, straight from timm's tensor names."""

    def layer(x, conv, norm, stride=1, padding=None):
        kernel = tensors[f"{conv}.weight"]
        padding = kernel.shape[2] // 2 if padding is None else padding
        x = functional.conv2d(x, kernel, None, stride, padding, groups=x.shape[1] // kernel.shape[1])
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(tensors[f"{norm}.{part}"] for part in parts))

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = layer((functional.pad(images, (1, 1, 1, 1)) - mean) / deviation, "conv_stem", "bn1", 2, 0).relu()
    x = layer(layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").relu(), "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for block in sorted({name[:10] for name in tensors if "conv_pwl" in name}):
        stride = 2 if block[7:] in ("1.0", "2.0", "3.0", "5.0") else 1
        y = layer(x, f"{block}.conv_pw", f"{block}.bn1").relu()
        y = layer(
            layer(y, f"{block}.conv_dw", f"{block}.bn2", stride).relu(), f"{block}.conv_pwl", f"{block}.bn3"
        )
        x = x + y if x.shape == y.shape else y
    return x


def test_imagenet_weights_land_on_the_right_layers(set_up):
    try:
        path = imagenet._download()
    except AnchorkitError:
        need(False, "the Hugging Face hub")
    start = set_up(model="yolov3-mobile", size=416)
    backbone = Network(start.model.network.sections[: max(start.pretrained) + 2])
    model = replace(start.model, network=backbone)
    images = torch.tensor(noise(backbone)[..., :64, :96])
    expected = mobilenet_by_hand(load_file(path), images)
    (found,) = TorchNetwork(model, start.frozen).eval()(images)
    assert expected.shape == (1, 320, 2, 3)
    assert (found - expected).abs().max() < 1e-3 * expected.abs().max()


def test_an_unreachable_hub_is_a_short_error(shapes, tmp_path):
    with socket.socket() as closed:  # our own port, on which nothing listens
        closed.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
        }
        command = [sys.executable, "-m", "anchorkit", "train", shapes, "--out", tmp_path / "run"]
        command += ["--model", "yolov3-mobile"]
        done = subprocess.run(
            command, env={**os.environ, **hub, "NO_PROXY": "127.0.0.1"}, capture_output=True, text=True
        )
    assert done.returncode == 2
    assert "cannot download timm/mobilenetv2_100.ra_in1k" in done.stderr
    assert len(done.stderr.splitlines()) <= 4
    assert not (tmp_path / "run").exists()


def test_weights_for_other_classes_start_all_but_the_outputs(set_up, tmp_path):
    old = random_model(MODELS["yolov3-tiny"].build(80))
    save_model(old, tmp_path / "coco.cfg")
    new = set_up("ab", model="yolov3-tiny", weights=tmp_path / "coco.weights", seed=1).model
    fresh = [
        index
        for index in old.weights
        if old.weights[index].kernel.shape != new.weights[index].kernel.shape
        or not np.allclose(old.weights[index].folded().kernel, new.weights[index].folded().kernel, atol=1e-6)
    ]
    assert fresh == [head.index - 1 for head in old.network.heads]


@pytest.mark.parametrize(
    "model", ["./yolov3-tiny", "yolov3-tiny/", RunResult(Path("yolov3-tiny"), 1, 1, False)]
)
def test_a_run_folder_may_be_named_like_a_built_in_model(set_up, tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    built_in = set_up(model="yolov3-tiny")
    save_model(built_in.model, tmp_path / "yolov3-tiny/model.cfg")
    assert len(set_up(model=model).pretrained) == 13
    assert not set_up(model="yolov3-tiny").pretrained


def test_bare_shapes_are_refused_as_anchors(shapes):
    options = TrainOptions.parse(model="yolov2-tiny", anchors=[[10, 13], [16, 30]])
    with pytest.raises(AnchorkitError, match="no input size"):
        set_up_detector(read_dataset(shapes).cleaned(), options, on_cpu=True)


def test_a_partial_file_starts_the_first_layers(set_up, tmp_path):
    old = random_model(MODELS["yolov2-tiny"].build(20))
    path = write(tmp_path / "tiny.conv.4", pack_weights({0: old.weights[0], 2: old.weights[2]}, 0))
    assert set_up("ab", model="yolov2-tiny", weights=path).pretrained == (0, 2)


def test_a_new_yolo_head_expects_a_few_objects(set_up):
    model = set_up(model="yolov3-mobile", pretrained=False, size=416).model
    network = model.network
    for head in network.heads:
        assert head.slot_count / (1 + np.exp(-model.weights[head.index - 1].bias[4])) == pytest.approx(
            3, rel=1e-4
        )


def test_outputs_for_the_same_count_of_other_classes_start_afresh(set_up, tmp_path):
    model = random_model(small_detector())
    save_model(model, tmp_path / "a.cfg")
    assert set_up(model.names, model=tmp_path / "a.cfg").pretrained == (0, 1, 2, 3, 4)
    assert set_up(model.names[::-1], model=tmp_path / "a.cfg").pretrained == (0, 1, 2, 3)


@pytest.mark.parametrize("size", [1e-4, 1, 100])
def test_trained_kernels_start_at_one_size_and_compute_the_same(set_up, tmp_path, size):
    old = random_model(small_detector())
    scaled = {index: replace(one, kernel=one.kernel * np.float32(size)) for index, one in old.weights.items()}
    new = set_up(old.names, model=saved(replace(old, weights=scaled), tmp_path), freeze=1).model
    for index, layer in new.weights.items():
        assert layer.folded().kernel == pytest.approx(scaled[index].folded().kernel, rel=1e-4)
        assert layer.folded().bias == pytest.approx(scaled[index].folded().bias, abs=1e-5)
    assert [np.sqrt(np.mean(new.weights[i].kernel ** 2)) for i in (1, 2, 3)] == pytest.approx([0.12] * 3)


@pytest.mark.parametrize(("normalised", "rate"), [(1, 0.8), (0, 0.3)])
def test_trained_layers_without_batch_norm_learn_slowly(set_up, tmp_path, normalised, rate):
    old = random_model(small_detector().replace("batch_normalize=1", f"batch_normalize={normalised}"))
    assert set_up(old.names, model=saved(old, tmp_path)).recipe.optimiser.pretrained_rate == rate


def test_new_depthwise_filters_keep_blur_and_take_slopes(set_up):
    model = set_up(model="yolov3-mobile", pretrained=False, size=416).model
    network = model.network
    filters = model.weights[network.convolutions[-3].index].kernel.reshape(-1, 4, 5, 5)
    across = np.tile(np.arange(-2, 3), (5, 1))
    maps = np.stack([np.ones((5, 5)), across, across.T])
    strongest = np.abs(np.einsum("nkyx,myx->nkm", filters, maps)).mean(axis=0).argmax(axis=1)
    assert strongest.tolist() == [0, 0, 1, 2]
