import inspect
import re
import subprocess
import sys

import pytest

import anchorkit
from anchorkit import cli as command_line

COMMANDS = [*command_line.COMMANDS, *command_line.darknet.HELP]
FUNCTIONS = [name for name in dir(anchorkit) if inspect.isfunction(getattr(anchorkit, name))]


def loaded_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], check=True, capture_output=True, text=True
        ).stderr.split()
    )


def loaded_by_command(words):
    code = f"try: anchorkit.cli.main({words})\nexcept SystemExit as end: assert not end.code"
    return loaded_by(f"import anchorkit.cli\n{code}")


@pytest.mark.parametrize("name", dir(anchorkit))
def test_every_public_name_loads(name):
    assert getattr(anchorkit, name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_public_function_explains_its_parameters_and_has_an_example(name):
    function = getattr(anchorkit, name)
    explained = set(re.findall(r"(?m)^ +\**(\w+):", inspect.getdoc(function)))
    assert not inspect.signature(function).parameters.keys() - explained
    assert re.search(r"Example:\s+>>>", inspect.getdoc(function))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_commands_help_has_an_example_and_plain_words(name, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = cli(name, "--help").out
    assert re.search(rf"Examples?:\s+anchorkit {name}\b", text)
    assert not re.findall(r"(?m)^.*[a-z,]\.\.\.$", text)
    assert not re.findall(r"<(?:list|tuple|path|str|int|float|bool)\b[^>]*>", text)


def test_the_list_of_commands_cuts_off_no_summary(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listed = cli("--help").out.partition("Commands:")[2]
    assert [line.split()[0] for line in listed.strip().splitlines()] == COMMANDS
    assert "..." not in listed


def test_the_command_line_starts_without_heavy_libraries():
    assert not loaded_by_command(["--help"]) & {"torch", "cv2", "onnx", "onnxruntime", "matplotlib"}


def test_detect_loads_only_what_it_needs(trained, shapes):
    command = ["detect", str(trained.folder), str(shapes / "images/val/0000.jpg")]
    loaded = loaded_by_command(command)
    assert "anchorkit.inference.detector" in loaded
    assert "anchorkit.training" not in loaded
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
