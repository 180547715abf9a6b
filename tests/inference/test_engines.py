from types import SimpleNamespace

import numpy as np
import pytest

from anchorkit import AnchorkitError, Detector, export_onnx
from anchorkit.backends import openvino_runtime, runtimes
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.backends.winograd import tile_sides, winograd_graph
from anchorkit.inference import engines
from anchorkit.models import MODELS
from tests.helpers import cfg_text, noise, random_model, run_onnx

DENSE = "conv filters=256 size=3 pad=1 activation=leaky batch_normalize=1"
HEAD = "conv filters=6 activation=linear", "yolo classes=1 anchors=4,4"


@pytest.mark.parametrize("side", [2, 3, 4])
@pytest.mark.parametrize(("width", "height"), [(13, 13), (12, 5), (1, 2), (7, 19)])
def test_winograd_equals_the_plain_convolution(side, width, height):
    layers = "conv filters=5 size=3 pad=1 activation=mish", "conv filters=9 size=3 pad=1 activation=leaky"
    model = random_model(cfg_text(*layers, *HEAD, width=width, height=height), seed=side)
    proto, kernels = winograd_graph(model, {0: side, 1: side})
    (found,) = OnnxRunner(proto.SerializeToString(), fixed=kernels)(images := noise(model.network))
    (expected,) = run_onnx(model, images)
    assert np.abs(found - expected).max() < 1e-5 * np.abs(expected).max()


def test_winograd_is_for_wide_dense_layers(monkeypatch):
    monkeypatch.setattr("anchorkit.backends.winograd.usable_memory", lambda: 8e9)
    network = MODELS["yolov2"].build(80)
    sides = tile_sides(network)
    widest = max(network.convolutions, key=lambda layer: np.prod(layer.kernel_shape))
    assert (widest.index in sides, 0 in sides) == (True, False)
    assert not tile_sides(MODELS["yolov3-mobile"].build(80))


@pytest.mark.parametrize(
    ("options", "tried"),
    [({}, True), ({"images": 5000}, True), ({"images": 1}, False), ({"runtime": "onnxruntime"}, False)],
)
def test_a_long_job_gives_winograd_a_trial(monkeypatch, options, tried):
    times = iter([2, 1])
    monkeypatch.setattr(engines, "_least_seconds", lambda _: next(times))
    monkeypatch.setattr(runtimes, "which", lambda _: None)
    model = random_model(cfg_text(DENSE, DENSE, DENSE, *HEAD, width=16, height=12))
    detector = Detector(model, threshold=0, iou=1, threads=2, **options)
    image = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
    expected = Detector(model, threshold=0, iou=1, runtime="openvino")(image).scores
    assert ("Winograd" in str(detector)) == tried
    for found in (detector(image), *detector.batch([image] * 6)):
        assert found.scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seconds", [(0.01, 0.02), (0.02, 0.01)])
def test_the_trial_keeps_the_faster(monkeypatch, seconds):
    clock = []
    monkeypatch.setattr(engines, "perf_counter", lambda: sum(clock))
    options = [engines.Engine(str(one), lambda *_, one=one: lambda _: clock.append(one)) for one in seconds]
    assert engines.fastest(options, 2, 2, None)[0].runtime == "0.01"


def test_bfloat16_is_asked_of_openvino(shapes_model, monkeypatch):
    hints = []
    core = SimpleNamespace(
        read_model=len,
        compile_model=lambda _, device, settings: hints.append(settings["INFERENCE_PRECISION_HINT"]),
        get_property=lambda *_: ["FP32", "BF16"],
    )
    monkeypatch.setattr(openvino_runtime, "shared_core", lambda: core)
    assert str(Detector(shapes_model, precision="BFloat16")).endswith("OpenVINO, bfloat16")
    assert str(Detector(shapes_model, runtime="openvino")).endswith("OpenVINO, float32")
    assert hints == ["bf16", "f32"]


def test_bfloat16_finds_the_same_objects(cli, shapes, shapes_model):
    if not openvino_runtime.has_bfloat16():
        pytest.skip("needs a processor with bfloat16")
    low, full = (
        cli("eval", shapes_model, shapes, "--precision", one, "--json").json
        for one in ("bfloat16", "float32")
    )
    assert low["map50"] == pytest.approx(full["map50"], abs=0.05)


@pytest.mark.parametrize("command", ["detect", "eval", "bench"])
def test_a_processor_without_bfloat16_is_named(cli, shapes, shapes_model, monkeypatch, command):
    monkeypatch.setattr(runtimes, "has_bfloat16", lambda: False)
    source = {"detect": [shapes / "images/val"], "eval": [shapes], "bench": []}[command]
    assert (
        "this processor has no bfloat16" in cli(command, shapes_model, *source, "--precision", "bfloat16").err
    )


def test_what_cannot_run_in_bfloat16(shapes_model, tmp_path):
    with pytest.raises(AnchorkitError, match="only OpenVINO"):
        Detector(shapes_model, precision="bfloat16", runtime="onnxruntime")
    with pytest.raises(AnchorkitError, match="only in float16"):
        Detector(export_onnx(shapes_model, tmp_path / "a.onnx", half=True), precision="bfloat16")
    with pytest.raises(AnchorkitError, match="float32"):
        Detector(shapes_model, precision="half")


def test_winograd_is_left_out_where_memory_is_short(monkeypatch):
    monkeypatch.setattr("anchorkit.backends.winograd.usable_memory", lambda: 2e9)
    assert not tile_sides(MODELS["yolov2"].build(80))


def test_a_later_engine_that_fails_is_passed_over():
    def fail(*_):
        raise MemoryError

    options = [engines.Engine("first", lambda *_: len), engines.Engine("second", fail)]
    assert engines.fastest(options, 1, 1, None)[0].runtime == "first"
    with pytest.raises(MemoryError):
        engines.fastest(options[1:], 1, 1, None)


def test_first_calls_to_openvino_take_turns(monkeypatch):
    """Two at once can deadlock inside its binding."""
    held = []
    tensor = SimpleNamespace(data=np.zeros(1))
    request = SimpleNamespace(
        get_input_tensor=lambda: held.append(openvino_runtime._first_call.locked()) or tensor,
        output_tensors=[tensor],
        infer=lambda **_: held.append(openvino_runtime._first_call.locked()),
    )
    compiled = SimpleNamespace(create_infer_request=lambda: request)
    core = SimpleNamespace(read_model=len, compile_model=lambda *_: compiled)
    monkeypatch.setattr(openvino_runtime, "shared_core", lambda: core)
    runner = openvino_runtime.OpenVinoRunner(b"", 2, 2)
    runner(np.ones(1))
    runner(np.ones(1))
    assert held == [True, True, False]
