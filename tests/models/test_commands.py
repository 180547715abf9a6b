"""Named models in each command."""

import pytest

from anchorkit.data.names import numbers_of, read_names
from anchorkit.data.standard_names import COCO
from anchorkit.models import MODELS
from anchorkit.network import read_network
from tests.helpers import csv_dataset, write
from tests.test_package import loaded_by_command


def test_the_list_says_what_is_here(cli, published):
    listed = {model["name"]: model for model in cli("models", "--json").json}
    assert list(listed) == list(MODELS)
    assert {name for name, model in listed.items() if model["here"]} == {
        "yolox-nano",
        "yolo-fastest",
        "yolo-fastest-xl",
    }
    assert listed["yolox-s"]["path"] == str(published / "yolox_s.onnx")
    assert (listed["yolox-s"]["licence"], listed["yolox-s"]["size"]) == ("Apache-2.0", [640, 640])
    # Its author gives 5.56 billion operations for this network.
    assert listed["yolov3-tiny-coco"]["flops"] == pytest.approx(5.56e9, rel=0.001)
    assert [listed[name]["classes"] for name in ("yolov2-voc", "yolov2-coco", "yolov2")] == [20, 80, None]
    text = cli("models").out
    assert all(f"\n{name} " in text for name in MODELS)


def test_a_missing_file_is_one_clear_error(cli, shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("ANCHORKIT_MODELS", str(tmp_path))
    done = cli("detect", "yolox-tiny", shapes / "images/val/0000.jpg")
    assert done.code == 2
    assert "releases/download/0.1.1rc0/yolox_tiny.onnx" in done.err
    assert f"put it in {tmp_path}" in done.err


def test_a_classifier_is_refused_before_its_download(cli, shapes):
    assert "is a classifier" in cli("detect", "darknet19-imagenet", shapes / "images/val/0000.jpg").err


@pytest.mark.parametrize("name", ["yolox-nano", "yolo-fastest"])
def test_detect_needs_no_pytorch(shared, published, name):
    assert not loaded_by_command(["detect", name, str(shared / "photos/dog.jpg")]) & {"torch", "onnx", "ssl"}


@pytest.mark.parametrize("name", ["yolox-nano", "yolo-fastest"])
def test_an_export_finds_what_the_name_does(cli, shared, published, tmp_path, name):
    assert cli("export", name, "--out", tmp_path / "a.onnx").code == 0
    by_name, exported = (
        cli("detect", model, shared / "photos/dog.jpg").out for model in (name, tmp_path / "a.onnx")
    )
    assert [line.split()[0] for line in exported.splitlines()] == [
        line.split()[0] for line in by_name.splitlines()
    ]
    assert "  dog  " in exported


def test_inspect_and_anchors_need_no_download(cli, tmp_path):
    assert cli("inspect", "yolov4-tiny-coco", "--json").json["classes"] == 80
    data = csv_dataset(tmp_path, [(10 + 9 * step, 300 - 7 * step) for step in range(30)])
    done = cli("anchors", data, "--cfg", "yolov4-tiny-coco", "--write", tmp_path / "new.cfg", "--set-classes")
    assert done.code == 0, done.err
    written = read_network(tmp_path / "new.cfg")
    assert (len(written.layers), written.classes) == (38, 1)


@pytest.mark.parametrize("name", ["yolox-nano", "yolo-fastest"])
def test_eval_takes_either_spelling(cli, shared, published, tmp_path, name):
    source = shared / "coco-val128/valid"
    respelt = {3, 4, 57, 58, 60, 62}
    for labels in sorted((source / "labels").iterdir())[:30]:
        if respelt & {int(line.split()[0]) for line in labels.read_text().splitlines()}:
            write(tmp_path / "labels" / labels.name, labels.read_bytes())
            write(
                tmp_path / "images" / f"{labels.stem}.jpg",
                (source / "images" / f"{labels.stem}.jpg").read_bytes(),
            )
    results = []
    for names in (read_names(shared / "cfg/coco.names"), COCO, [name.replace(" ", "_") for name in COCO]):
        write(tmp_path / "classes.txt", "\n".join(names))
        results.append(cli("eval", name, tmp_path, "--json").json["map50"])
    assert results[0] == results[1] == results[2] > 0.1


def test_another_spelling_is_the_last_resort():
    assert numbers_of(["Sofa", "tv/monitor", "my_class"], ["tv", "couch", "my class"]) == [1, 0, -1]
    assert numbers_of(["sofa", "couch"], ["couch"]) == [-1, 0]
    assert numbers_of(["sofa"], ["couch", "sofa"]) == [1]
