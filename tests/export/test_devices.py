"""The NCNN and LiteRT exports."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import anchorkit
from anchorkit import AnchorkitError, Detector, Network, export_model, load_model
from anchorkit.backends.litert.equalise import equalised
from anchorkit.backends.litert.graph import litert_graph
from anchorkit.backends.litert.statistics import measure
from anchorkit.export.probe import probe_image
from anchorkit.models import MODELS
from anchorkit.network.graph import LAYER_TYPES
from anchorkit.network.layers import ACTIVATIONS, Layer
from anchorkit.network.memory import peak_values
from benchmarks.common import DATA
from tests.export.devices import in_tflite_micro, operators, parsed, raw_outputs
from tests.helpers import cfg_text, noise, picture, random_model, small_detector, write

SUFFIXES = [".param", ".tflite"]
CONV = "convolutional filters=8 size=3 pad=1 batch_normalize=1 activation=leaky"
HEAD = "convolutional filters=7 size=1 activation=linear", "yolo classes=2 num=1 anchors=9,12"
BODIES = {
    **{name: [f"convolutional filters=8 size=3 pad=1 activation={name}"] for name in ACTIVATIONS},
    **{
        f"{name} shortcut": [CONV, f"shortcut from=-2 activation={name}"]
        for name in ("relu6", "relu", "mish")
    },
    "strides": ["convolutional filters=6 size=3 stride=2 pad=1", "convolutional filters=5 size=2 stride=3"],
    "padding": [
        "convolutional filters=6 size=6 stride=2 padding=2",
        "convolutional filters=6 size=1 padding=1",
    ],
    "groups": ["convolutional filters=12 size=3 pad=1 groups=2 activation=leaky"],
    "depthwise": ["convolutional filters=16 size=5 stride=2 pad=1 groups=8 activation=swish"],
    "dilation": [
        "convolutional filters=8 size=3 pad=1 dilation=2 groups=8",
        "convolutional filters=4 size=3 dilation=2",
    ],
    "pools": [
        "maxpool size=2 stride=1",
        "maxpool size=3 stride=2",
        "maxpool size=5 stride=1",
        "maxpool size=3 padding=4",
    ],
    "reorg": ["reorg stride=2"],
    "reorg3d": ["reorg3d stride=2"],
    "upsample": ["upsample stride=3 scale=0.5"],
    "routes": [CONV, "route layers=-1,-2,-1 groups=2 group_id=1", "dropout"],
    "a long route": ["route layers=" + ",".join(["-1"] * 12)],
    "a route of gates": ["convolutional filters=4 size=1 activation=tanh", "route layers=-1,-2"],
    "uneven shortcuts": ["convolutional filters=12 size=1 stride=2 activation=leaky", "shortcut from=-2"],
    "squeeze": ["avgpool", "convolutional filters=8 size=1 activation=logistic", "scale_channels from=-3"],
    "attention": ["convolutional filters=8 size=1 activation=logistic", "sam from=-2"],
    "positions": ["convolutional filters=1 size=1 activation=logistic", "scale_channels from=-2 scale_wh=1"],
    "an unused layer": [CONV, "route layers=-2"],
}


def with_body(name, channels=3):
    return random_model(cfg_text(CONV, *BODIES[name], *HEAD, width=36, height=26, channels=channels))


def error_of(found, expected):
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, expected, strict=True))


def in_pytorch(model, images):
    import torch

    return [one.detach().numpy() for one in model.to_torch()(torch.from_numpy(images))]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", BODIES)
def test_every_layer_agrees_with_pytorch(tmp_path, name, suffix):
    model = with_body(name)
    images = noise(model.network)
    for half, tolerance in ((False, 1e-4), (True, 5e-3)):
        path = export_model(model, tmp_path / f"{half}{suffix}", half=half).path
        assert error_of(raw_outputs(path, images, 1), in_pytorch(model, images)) < tolerance


@pytest.mark.parametrize("name", BODIES)
def test_every_layer_in_int8(tmp_path, name):
    model = with_body(name)
    photos = [picture(tmp_path / f"photos/{seed}.png", model.resize.size, seed) for seed in range(4)]
    path = export_model(model, tmp_path / "a.tflite", int8=True, calibrate=tmp_path / "photos", budget=1).path
    pixels = Detector(model).prepare(anchorkit.media.images.read_image(photos[0]))
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    (expected,), (found,) = in_pytorch(model, images), raw_outputs(path, images, 1)
    unclipped = (expected > -7) & (expected < 5)
    assert np.std((found - expected)[unclipped]) < 0.06 * expected.std()
    tensors = parsed(path).subgraphs[0].tensors
    assert {tensor.type for tensor in tensors} == {schema.TensorType.INT8, schema.TensorType.INT32}
    assert "TRANSPOSE" not in operators(path)
    grid = next(tensor.quantization for tensor in tensors if tensor.name == b"head0")
    micro = (in_tflite_micro(path, pixels, 1)[0] - grid.zeroPoint[0]) * grid.scale[0]
    assert np.std((micro.transpose(0, 3, 1, 2) - expected)[unclipped]) < 0.06 * expected.std()


def test_equalising_gives_every_channel_the_same_range():
    model = with_body("swish")
    uneven = replace(
        model.weights[1], kernel=model.weights[1].kernel * np.geomspace(2, 30, 8)[:, None, None, None]
    )
    graph = litert_graph(replace(model, weights={**model.weights, 1: uneven}))
    before = measure(graph, model.network.heads, [255 * noise(model.network).transpose(0, 2, 3, 1)])
    tensor = [one.output for one in graph.operators if one.kind == "CONV_2D"][1]
    widths = [np.maximum(-own[tensor].low, own[tensor].high) for own in (before, equalised(graph, before)[1])]
    assert widths[0].max() > 5 * widths[0].min()
    assert widths[1].max() < 2 * widths[1].min()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("cfg", sorted(DATA.glob("**/*.cfg")) or [None], ids=lambda path: path and path.stem)
def test_every_shared_cfg_agrees_with_pytorch(shared, tmp_path, cfg, suffix):
    """PyTorch's outputs for these are compared with OpenCV's and Darknet's in `test_parity`."""
    network = Network.from_cfg(cfg.read_text())
    model = random_model(network.with_resize(network.resize.override("96x64")))
    if cfg.stem == "yolov4-csp":  # Its random logits are so large that σ would hide all but rounding errors.
        model = replace(
            model, weights={n: replace(w, kernel=0.9 * w.kernel) for n, w in model.weights.items()}
        )
    path = export_model(model, tmp_path / f"a{suffix}").path
    images = probe_image(model.network)
    assert error_of(raw_outputs(path, images, len(network.outputs)), in_pytorch(model, images)) < 1e-3
    path.with_suffix(".bin" if suffix == ".param" else suffix).unlink()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["yolov3-mobile", "yolov2-mobile", "mobilenetv2"])
def test_the_built_in_networks_without_a_shared_cfg(tmp_path, name, suffix):
    network = MODELS[name].build(3)
    model = random_model(network.with_resize(network.resize.override("96x64")))
    images = probe_image(model.network)
    found = raw_outputs(export_model(model, tmp_path / f"a{suffix}").path, images, len(network.outputs))
    assert error_of(found, in_pytorch(model, images)) < 1e-3


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["yolox-nano", "yolo-fastest"])
def test_real_models_find_the_same(published, shared, tmp_path, name, suffix):
    photo = shared / "photos/dog.jpg"
    found, expected = Detector(export_model(name, tmp_path / f"a{suffix}"))(photo), Detector(name)(photo)
    assert found.class_names.tolist() == expected.class_names.tolist() != []
    assert np.allclose(found.xyxy, expected.xyxy, atol=0.05)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_carries_its_names_and_geometry_and_serves_as_a_model(
    cli, shapes, shapes_model, tmp_path, suffix
):
    names = write(tmp_path / "odd.names", 'disc\npillar\nwedge "猫" 1=2')
    path = tmp_path / f"a{suffix}"
    given = "--size", "128x96", "--resize", "letterbox"
    done = cli("export", shapes_model, "--out", path, *given, "--json").json
    files = [path, *tmp_path.glob("*.bin")]
    assert done["file_bytes"] == sum(file.stat().st_size for file in files)
    inspected = cli("inspect", path, "--json").json
    assert [inspected[key] for key in ("size", "resize", "file_bytes", "activation_bytes")] == [
        [128, 96],
        "letterbox",
        done["file_bytes"],
        done["activation_bytes"],
    ]
    expected = cli("eval", shapes_model, shapes, *given, "--json").json["map"]
    assert cli("eval", path, shapes, "--json").json["map"] == pytest.approx(expected, abs=1e-4)
    runtime = {".param": "ncnn", ".tflite": "litert"}[suffix]
    assert cli("bench", path, "--seconds", 0.05, "--json").json["default"] == runtime
    assert "runs this file" in cli("detect", path, shapes, "--runtime", "openvino").err
    assert "only its own files" in cli("detect", shapes_model, shapes, "--runtime", runtime).err
    assert (
        Detector(export_model(shapes_model, tmp_path / f"b{suffix}", names=names)).names[2]
        == 'wedge "猫" 1=2'
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_greyscale_model(tmp_path, suffix):
    model = with_body("leaky", channels=1)
    photo = picture(tmp_path / "a.png")
    found = Detector(export_model(model, tmp_path / f"a{suffix}"))(photo)
    assert np.allclose(found.scores, Detector(model)(photo).scores, atol=1e-4)


def test_format_adds_the_suffix_and_must_agree_with_one(cli, shapes_model, tmp_path):
    assert cli("export", shapes_model, "--format", "NCNN", "--out", tmp_path / "v1.2").code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["v1.2.bin", "v1.2.param"]
    assert Detector(tmp_path / "v1.2.bin").runtime == "ncnn"
    assert ".tflite" in cli("export", shapes_model, "--format", "litert", "--out", tmp_path / "a.onnx").err
    assert "--nms" in cli("export", shapes_model, "--out", tmp_path / "a.tflite", "--nms").err


def test_int8_keeps_to_its_budget_and_reports(cli, shapes, shapes_model, tmp_path):
    words = "export", shapes_model, "--out", tmp_path / "a.tflite", "--int8", "--calibrate", shapes
    report = cli(*words, "--budget", 0.05, "--json").json["int8"]
    assert (report["float_layers"], report["after"]["runtime"]) == ([], "litert")
    assert cli("eval", tmp_path / "a.tflite", shapes, "--json").json["map"] == pytest.approx(
        report["after"]["map"]
    )
    (tmp_path / "a.tflite").unlink()
    model = load_model(shapes_model)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("anchorkit.backends.litert.statistics._LOGITS", (-500.0, 500.0))
        patch.setattr("anchorkit.backends.litert.int8._LEAST_RANGE", 200)
        with pytest.raises(AnchorkitError, match=r"over the budget of 0\.04"):
            export_model(model, tmp_path / "a.tflite", int8=True, calibrate=shapes)
    assert not (tmp_path / "a.tflite").exists()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_layer_that_a_format_cannot_hold_is_refused_by_name_and_line(monkeypatch, tmp_path, suffix):
    class Exponential(Layer):
        def apply(self, ops, *inputs):
            return ops.exp(inputs[0])

    monkeypatch.setitem(LAYER_TYPES, "exp", Exponential)
    for layers, name in (([CONV, "exp", *HEAD], "exp"), ([CONV, "softmax"], "softmax")):
        with pytest.raises(AnchorkitError, match=rf"cannot hold \[{name}\]") as refused:
            export_model(random_model(cfg_text(*layers)), tmp_path / f"a{suffix}")
        assert refused.value.line == 11
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_weights_that_overflow_float16_are_refused(tmp_path, suffix):
    model = with_body("linear")
    huge = replace(model.weights[1], kernel=1e7 * model.weights[1].kernel)
    with pytest.raises(AnchorkitError, match="without --half"):
        export_model(replace(model, weights={**model.weights, 1: huge}), tmp_path / f"a{suffix}", half=True)


def test_damaged_and_mismatched_files_are_refused(shapes_model, tmp_path):
    param, tflite = (export_model(shapes_model, tmp_path / f"a{suffix}").path for suffix in SUFFIXES)
    write(param, param.read_text().replace("\n", "\r\n"))
    assert Detector(param).runtime == "ncnn"
    weights = param.with_suffix(".bin")
    for file, model in ((weights, param), (tflite, tflite)):
        whole = file.read_bytes()
        for content in (b"", b"junk" * 9, whole[: len(whole) // 2], whole[40:]):
            write(file, content)
            with pytest.raises(AnchorkitError):
                Detector(model)
    shutil.copy(
        export_model(random_model(small_detector()), tmp_path / "b.param").path.with_suffix(".bin"), weights
    )
    with pytest.raises(AnchorkitError, match="different exports"):
        Detector(param)


@pytest.mark.parametrize(
    ("suffix", "module", "extra"), [(".param", "ncnn", "ncnn"), (".tflite", "ai_edge_litert", "litert")]
)
def test_an_export_needs_its_extra_and_no_pytorch(shapes_model, tmp_path, suffix, module, extra):
    def export(without):
        code = f"import sys; sys.modules[{without!r}] = None; import anchorkit.cli; anchorkit.cli.main()"
        words = ["export", shapes_model, "--out", tmp_path / f"a{suffix}"]
        return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)

    assert f"its {extra} extra" in export(without=module).stderr
    assert ((done := export(without="torch")).returncode, done.stderr) == (0, "")


def test_peak_memory_by_hand():
    """The maps hold 48, 64, 64 and 64 values. The first layer's stays until the shortcut has read it."""
    layer = "convolutional filters=4 size=1 activation=relu"
    model = random_model(cfg_text(layer, "dropout", layer, "shortcut from=-3", width=4, height=4))
    assert peak_values(model.network) == 3 * 64
    assert litert_graph(model).peak_bytes == anchorkit.inspect_model(model).activation_bytes == 4 * 3 * 64
    assert peak_values(Network.from_cfg(cfg_text(layer, "maxpool stride=2", width=4, height=4))) == 48 + 64
