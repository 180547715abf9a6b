"""The files and folders that can be given as MODEL."""

import shutil

import pytest

from anchorkit import AnchorkitError, export_onnx, load_model
from anchorkit.data.names import are_numbered
from anchorkit.models import resolve_model
from tests.helpers import random_model, small_detector, write


@pytest.fixture
def having(tmp_path, monkeypatch):
    """A function that fills the folder `m` with files. Each holds a cfg, whatever its name."""
    monkeypatch.chdir(tmp_path)
    return lambda files: [write(tmp_path / "m" / name, small_detector()) for name in files.split()]


@pytest.mark.parametrize(
    ("files", "model", "cfg", "weights"),
    [
        ("a.cfg a.weights b.cfg b.weights", "m/b.weights", "b.cfg", "b.weights"),
        (
            "a.cfg a-tiny.cfg a-tiny_best.weights",
            "m/a-tiny_best.weights",
            "a-tiny.cfg",
            "a-tiny_best.weights",
        ),
        ("a.cfg a_1.cfg a_1.weights", "m/a_1.weights", "a_1.cfg", "a_1.weights"),
        ("a.cfg other.weights", "m/other.weights", "a.cfg", "other.weights"),
        ("a.cfg a.weights a_1000.weights", "m", "a.cfg", "a.weights"),
        ("A.CFG ._A.CFG b.WEIGHTS", "m", "A.CFG", "b.WEIGHTS"),
        ("model.cfg model.weights old.cfg", "m", "model.cfg", "model.weights"),
        ("a.cfg model.weights", "m", "a.cfg", "model.weights"),
    ],
)
def test_a_cfg_and_its_weights_find_each_other(having, files, model, cfg, weights):
    having(files)
    source = resolve_model(model)
    assert (source.cfg.name, source.weights.name) == (cfg, weights)


@pytest.mark.parametrize(
    ("files", "model", "cause"),
    [
        ("a.cfg b.cfg a.weights", "m", "several cfgs: a.cfg, b.cfg"),
        ("a.cfg b.cfg c.weights", "m/c.weights", "several cfgs: a.cfg, b.cfg"),
        ("c.weights", "m/c.weights", "has no cfg"),
        ("a.cfg a_1.weights a_2.weights", "m", "Beside it are: a_1.weights, a_2.weights"),
        ("a.cfg checkpoint.safetensors", "m", "has not finished"),
    ],
)
def test_a_choice_is_left_to_the_user(having, files, model, cause):
    having(files)
    with pytest.raises(AnchorkitError, match=cause):
        load_model(model)


def test_an_authors_folder_loads_with_its_names(shared):
    assert load_model(shared / "models/yoloface-50k").names == ("Face",)


def test_a_published_weights_file_needs_no_cfg(published):
    model = load_model(published / "yolo-fastest-1.1.weights")
    assert (model.names[16], model.resize.size) == ("dog", (320, 320))


def test_only_a_folder_with_a_model_hides_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "yolo-fastest" / "drawn.jpg", "")
    assert resolve_model("yolo-fastest").published == "yolo-fastest"
    write(tmp_path / "yolo-fastest" / "model.cfg", "")
    assert resolve_model("yolo-fastest").cfg.name == "model.cfg"
    assert resolve_model("yolo-fastest", prefer_name=True).published == "yolo-fastest"


def test_our_export_is_known_by_its_metadata_and_not_its_name(tmp_path):
    path = export_onnx(random_model(small_detector()), tmp_path / "yolox_nano.onnx")
    assert (resolve_model(path).export, resolve_model(path).yolox) == (path, None)


def test_a_users_yolox_takes_the_users_names(published, tmp_path):
    mine = shutil.copyfile(published / "yolox_nano.onnx", tmp_path / "mine.onnx")
    assert are_numbered(load_model(mine).names)
    write(tmp_path / "mine.names", "".join(f"beside {index}\n" for index in range(80)))
    assert load_model(mine).names[79] == "beside 79"
    given = write(tmp_path / "given.txt", "".join(f"given-{index}\n" for index in range(80)))
    assert load_model(mine, names=given).names[0] == "given-0"
    with pytest.raises(AnchorkitError, match="1 names for a model of 80"):
        load_model(mine, names=write(given, "one"))
    with pytest.raises(AnchorkitError, match="holds its own weights"):
        load_model(mine, weights="a.weights")
