import subprocess
import sys

import pytest

import anchorkit


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], check=True, capture_output=True, text=True
        ).stdout.split()
    )


@pytest.mark.parametrize("name", dir(anchorkit))
def test_every_public_name_loads(name):
    assert getattr(anchorkit, name)


def test_the_command_line_starts_without_heavy_libraries():
    assert not loaded_by("import anchorkit.cli") & {"torch", "cv2", "onnx", "onnxruntime", "matplotlib"}


def test_no_public_name_imports_torch():
    assert "torch" not in loaded_by("import anchorkit\nfor name in dir(anchorkit): getattr(anchorkit, name)")


def test_onnx_runtime_loads_only_after_its_telemetry_is_off(trained):
    code = f"""
import os
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(watch)
import anchorkit
anchorkit.Detector({str(trained.folder)!r})
"""
    assert "onnxruntime" in loaded_by(code)
