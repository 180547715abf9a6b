"""Runtimes that run out of memory, and CUDA that does not start. The GPU build here is a mock."""

import json
import subprocess
import sys

import pytest

from anchorkit import save_model
from anchorkit.backends import runtimes
from anchorkit.backends.onnx_runtime import CUDA, import_onnxruntime
from tests.helpers import cfg_text, picture, random_model


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_lack_of_memory_has_a_remedy(tmp_path, runtime):
    layers = "conv filters=16 size=3 pad=1 activation=leaky", "maxpool size=32 stride=32"
    head = "conv filters=6 activation=linear", "yolo classes=1 num=1 anchors=8,8"
    save_model(random_model(cfg_text(*layers, *head)), tmp_path / "a.cfg")
    # At this size the first layer's output alone is over the limit.
    limited = (
        "sh",
        "-c",
        'ulimit -v 3000000; OMP_NUM_THREADS=1 exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "anchorkit",
    )
    options = "--size", "7168", "--threads", "1", "--runtime", runtime
    command = [*limited, "detect", tmp_path / "a.cfg", picture(tmp_path / "a.jpg"), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert ("too little memory" in done.stderr, "smaller --size" in done.stderr) == (True, True), done.stderr


@pytest.fixture
def gpu_build(monkeypatch):
    """Makes ONNX Runtime act as its GPU build, with a fault or none, while it computes on the CPU."""
    onnxruntime = import_onnxruntime()
    preloaded = []

    def install(fault):
        class Session(onnxruntime.InferenceSession):
            def __init__(self, graph, options, providers, **more):
                self.on_cuda = providers[0][0] == CUDA
                if self.on_cuda and fault == "no device":
                    raise RuntimeError("CUDA failure 100: no CUDA-capable device is detected")
                super().__init__(graph, options, providers=["CPUExecutionProvider"], **more)

            def get_providers(self):
                return [CUDA] * (self.on_cuda and bool(preloaded) and fault != "no libraries")

            def run(self, *arguments):
                if self.on_cuda and fault == "no cuDNN":
                    raise RuntimeError("CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED")
                return super().run(*arguments)

        def preload():
            preloaded.append(True)
            if fault == "no libraries":
                print("Failed to load libcublas.so.12")

        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        monkeypatch.setattr(onnxruntime, "preload_dlls", preload, raising=False)
        monkeypatch.setattr(runtimes, "built_for_cuda", lambda: fault != "overwritten")
        monkeypatch.setattr(runtimes, "gpu_package_installed", lambda: True)
        monkeypatch.setattr(runtimes, "_torch_has_cuda", lambda: False)
        monkeypatch.setattr(runtimes, "which", lambda program: program)

    runtimes.cuda_problem.cache_clear()
    yield install
    runtimes.cuda_problem.cache_clear()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no libraries", "libcublas.so.12"),
        ("no device", "no CUDA-capable device"),
        ("no cuDNN", "CUDNN_STATUS"),
        ("overwritten", "has overwritten onnxruntime-gpu"),
    ],
)
def test_only_auto_goes_on_without_cuda(cli, gpu_build, shapes_model, shapes, fault, cause):
    command = "detect", shapes_model, shapes / "images/val/0000.jpg", "--json"
    expected = cli(*command, "--runtime", "onnxruntime").json
    gpu_build(fault)
    auto = cli(*command)
    assert (auto.code, json.loads(auto.out)) == (0, expected)
    assert ("Running on the CPU" in auto.err, cause in auto.err) == (True, True)
    asked = cli(*command, "--runtime", "cuda")
    assert (asked.code, cause in asked.err, "pip uninstall" in asked.err) == (2, True, True)


def test_cuda_is_used_once_its_libraries_are_preloaded(cli, gpu_build, shapes_model, shapes):
    gpu_build(None)
    done = cli("detect", shapes_model, shapes / "images/val/0000.jpg")
    assert (done.code, "CUDA, float32" in done.err) == (0, True)
