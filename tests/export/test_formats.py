"""A format that is added as one writer and one row."""

import subprocess
import sys

import pytest

from anchorkit.export.formats import FORMATS, Exported, Format
from tests.helpers import write


@pytest.fixture(autouse=True)
def two_files(monkeypatch):
    def encode(model, options, name):
        return Exported(f"{name} {options.precision}".encode(), beside=((".bin", model.names[0].encode()),))

    monkeypatch.setitem(FORMATS, "pair", Format(".pair", encode, supports=("half",)))


@pytest.mark.parametrize("flag", ["--half", "--fp16", "--float16"])
def test_the_command_writes_every_file_of_a_new_format(cli, shapes_model, tmp_path, flag):
    assert cli("export", shapes_model, "--out", tmp_path / "a.pair", flag, "--json").json["raw"]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.pair": "a float16",
        "a.bin": "disc",
    }


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.pair", [], "a.bin: this file already exists"),
        ("a.pair", ["--nms", "--overwrite"], "does not support --nms"),
        ("a.h", [], "does not end in .onnx or .param or .tflite or .pair"),
    ],
)
def test_a_refused_export_writes_nothing(cli, shapes_model, tmp_path, name, options, cause):
    write(tmp_path / "a.bin", "mine")
    assert cause in cli("export", shapes_model, "--out", tmp_path / name, *options).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_table_loads_no_runtime():
    code = "import sys, anchorkit.export.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cv2", "onnx", "onnxruntime", "google.protobuf", "torch"} & set(loaded)
