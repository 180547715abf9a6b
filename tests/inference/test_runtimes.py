import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from anchorkit import AnchorkitError, Detector, load_model
from anchorkit.backends import runtimes
from anchorkit.backends.pytorch import float32_runner
from anchorkit.media.images import read_image
from anchorkit.models import MODELS

NEEDS_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def photos(shapes):
    return sorted(shapes.glob("images/val/*"))


def assert_same(found, expected):
    assert sum(map(len, expected))
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.xyxy, ours.scores) == (
            pytest.approx(theirs.xyxy, abs=0.01),
            pytest.approx(theirs.scores, abs=1e-4),
        )


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", pytest.param("cuda", marks=NEEDS_CUDA)])
def test_every_way_of_calling_gives_the_same(shapes_model, photos, runtime):
    expected = list(map(Detector(shapes_model, runtime="onnxruntime"), photos))
    detector = Detector(shapes_model, runtime=runtime, threads=2)
    assert_same(detector.batch(photos), expected)
    assert_same(detector.stream((read_image(path)[..., ::-1] for path in photos), bgr=True), expected)
    with ThreadPoolExecutor(6) as pool:
        assert_same(pool.map(detector, photos * 10), expected * 10)


def test_the_runner_for_cuda_agrees_on_the_cpu(shapes_model, photos):
    detector = Detector(shapes_model, runner=float32_runner(load_model(shapes_model), "cpu"))
    assert_same(detector.batch(photos), Detector(shapes_model).batch(photos))


def test_a_stream_may_reuse_its_buffer(shapes_model, photos):
    def frames():
        buffer = np.empty_like(read_image(photos[0]))
        for path in photos * 3:
            buffer[:] = read_image(path)
            yield buffer

    detector = Detector(shapes_model, threads=2)
    assert_same(detector.batch(frames()), detector.batch(photos) * 3)


@pytest.mark.parametrize(
    ("model", "precision", "images", "installed", "chosen"),
    [
        ("yolov3-mobile", "float32", None, True, "onnxruntime openvino"),
        ("yolov3-mobile", "float32", 1, True, "onnxruntime"),
        ("yolov3-tiny", "float32", None, True, "onnxruntime"),
        ("yolov3-tiny", "int8", 1, True, "openvino"),
        ("yolov3-tiny", "int8", 1, False, "onnxruntime"),
    ],
)
def test_the_rule(monkeypatch, model, precision, images, installed, chosen):
    monkeypatch.setattr(runtimes, "_has_openvino", lambda: installed)
    monkeypatch.setattr(runtimes, "which", lambda _: None)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    assert runtimes.candidates("auto", MODELS[model].build(1), precision, images) == chosen.split()


_SIGNAL_AFTER_FREEING = """
import gc, signal, sys, threading
from anchorkit import Detector

held = [Detector(sys.argv[1], runtime="openvino")]
freeing = threading.Thread(target=lambda: (held.clear(), gc.collect()))
freeing.start()
freeing.join()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""


def test_ctrl_c_works_after_another_thread_has_freed_an_openvino_detector(shapes_model):
    command = [sys.executable, "-c", _SIGNAL_AFTER_FREEING, shapes_model]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "handled\n"


def test_a_missing_runtime_is_named(shapes_model, monkeypatch):
    monkeypatch.setattr(runtimes, "_has_openvino", lambda: False)
    with pytest.raises(AnchorkitError, match="openvino extra"):
        Detector(shapes_model, runtime="OpenVINO")


def test_bench(cli, shapes_model):
    found = cli("bench", shapes_model, "--seconds", 0.05, "--json").json
    assert [one["runtime"] for one in found["runtimes"]][:2] == ["onnxruntime", "openvino"]
    assert {"read", "resize", "network", "select", "total", "images_per_second"} < found["runtimes"][0].keys()
    assert "network ms" in cli("bench", shapes_model, "--seconds", 0.05, "--runtime", "onnxruntime").out
