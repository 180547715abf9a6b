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


def test_detect_loads_only_what_it_needs(trained, shapes):
    command = ["detect", str(trained.folder), str(shapes / "images/val/0000.jpg")]
    loaded = loaded_by(f"from anchorkit.cli import app\napp({command}, standalone_mode=False)")
    assert not loaded & {"torch", "onnx", "openvino", "matplotlib", "PIL", "lxml", "yaml", "rich"}


def test_openvino_loads_without_its_telemetry(trained):
    loaded = loaded_by(f"import anchorkit\nanchorkit.Detector({str(trained.folder)!r}, runtime='openvino')")
    assert "openvino.tools.ovc.telemetry_stub" in loaded
    assert not [name for name in loaded if name.startswith("openvino_telemetry.")]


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
