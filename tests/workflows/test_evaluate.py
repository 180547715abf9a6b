import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from anchorkit import (
    AnchorkitError,
    Detector,
    evaluate,
    evaluate_detections,
    load_model,
    read_dataset,
    save_model,
)
from anchorkit.data.names import numbered_names
from anchorkit.evaluation import PROTOCOLS
from anchorkit.evaluation.classes import match_classes
from anchorkit.inference.scoring import measure
from tests.helpers import (
    cfg_text,
    constant_model,
    random_model,
    small_detector,
    voc_folder,
    write,
    yolo_folder,
)

DIGITS = tuple(map(str, range(11)))


def grid_model(side):
    """A model that finds an 8×8 box in every cell."""
    layers = "maxpool size=8 stride=8", "convolutional filters=6 size=1 activation=linear"
    cfg = cfg_text(*layers, "yolo mask=0 anchors=8,8 classes=1 num=1", width=side, height=side)
    return replace(constant_model(cfg, [0, 0, 0, 0, 5, 5]), names=("cell",))


def grid_labels(folder, side, count=None):
    boxes = [("cell", x, y, x + 8, y + 8) for y in range(0, side, 8) for x in range(0, side, 8)]
    return read_dataset(voc_folder(folder, {"a": boxes[:count]}, (side, side)))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_perfect_model_scores_1_on_a_crowded_image(tmp_path, caplog, protocol):
    found = evaluate(grid_model(256), grid_labels(tmp_path, 256), protocol=protocol)
    assert found.map50 == pytest.approx(1)
    assert found.diagnosis.confusion == {("cell", "cell"): 1024}
    assert "1,024 true boxes" in caplog.text


def test_the_usual_limit_holds_on_ordinary_data_and_a_given_one_always(tmp_path):
    ordinary = grid_labels(tmp_path / "few", 256, count=300)
    crowded = grid_labels(tmp_path / "many", 256)
    assert len(evaluate(grid_model(256), ordinary).detections[0]) == 300
    assert len(evaluate(Detector(grid_model(256), max_detections=7), crowded).detections[0]) == 7
    assert measure(Detector(grid_model(256)), crowded).map == pytest.approx(1)


def test_digits_are_names_unless_no_file_gives_them(tmp_path):
    truth = read_dataset(voc_folder(tmp_path, {"a": [(name, 1, 1, 9, 9) for name in DIGITS]}))
    assert [truth.names[index] for index in match_classes(DIGITS, truth)] == list(DIGITS)
    with pytest.raises(AnchorkitError, match=r"(?s)no names.*--names"):
        match_classes(numbered_names(11), truth)
    with pytest.raises(AnchorkitError, match="model lacks: 'a'"):
        match_classes(DIGITS[::-1], replace(truth, names=tuple("abcdefghijk")))


@pytest.mark.parametrize("names", [("0 ok", "1 scratch"), ("0: a", "1: b"), ("0", "1"), ("1", "0")])
def test_a_models_names_read_back_as_written(tmp_path, names):
    save_model(replace(random_model(small_detector()), names=names), tmp_path / "m.cfg")
    loaded = load_model(tmp_path / "m.cfg").names
    assert loaded == names
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 1 1\n1 .5 .5 1 1"}, names="\n".join(names))
    assert match_classes(loaded, read_dataset(data)).tolist() == [0, 1]


@pytest.fixture
def one_cat(tmp_path):
    """The arguments that score one exact detection of the cat in a.jpg."""
    file = write(tmp_path / "found/a.txt", "cat .9 0 0 100 50")
    return "eval", "--detections", file.parent, "--detections-format", "xyxy"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_repeated_label_counts_once(cli, tmp_path, one_cat, protocol):
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 1 1\n" * 3})
    assert cli(*one_cat, data, "--protocol", protocol, "--json").json["classes"]["cat"] == pytest.approx(1)


def test_a_class_without_truths_is_named_everywhere(cli, tmp_path, one_cat):
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 1 1"})
    assert "left out of the mean: dog." in cli(*one_cat, data, "--report", tmp_path / "a.html").out
    assert "left out of the mean: dog." in (tmp_path / "a.html").read_text()
    assert "counted as 0 in the mean: dog." in cli(*one_cat, data, "--protocol", "darknet").out
    assert cli(*one_cat, data, "--json").json["classes_without_truths"] == ["dog"]


def test_many_unlabelled_images_need_a_choice(cli, tmp_path, one_cat):
    data = yolo_folder(tmp_path / "data", {"a": "0 .5 .5 1 1", "b": None})
    write(tmp_path / "found/b.txt", "cat .95 0 0 100 50")
    assert "--unlabelled" in cli(*one_cat, data).err
    for choice, ap in (("skip", 1), ("background", 0.5)):
        assert cli(*one_cat, data, "--unlabelled", choice, "--json").json["map50"] == pytest.approx(ap)


def test_a_leak_is_told(cli, tmp_path, one_cat):
    yolo_folder(tmp_path / "data/val", {"a": "0 .5 .5 1 1"})
    shutil.copytree(tmp_path / "data/val", tmp_path / "data/train")
    assert "Leak: 1 of the 1 images" in cli(*one_cat, tmp_path / "data").err


def test_many_classes_score_by_hand_and_results_replace_no_input(tmp_path):
    ids = range(1, 601)
    boxes = [{"image_id": 1, "category_id": key, "bbox": [5, 5, 20, 20], "score": 0.9} for key in ids]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 99, "height": 99}],
        "categories": [{"id": key, "name": f"c{key}"} for key in ids],
        "annotations": boxes,
    }
    labels = write(tmp_path / "labels.json", json.dumps(document))
    saved = write(tmp_path / "found.json", json.dumps(boxes[:500:2]))
    found = evaluate_detections(saved, labels)
    expected = [key % 2 and key < 500 for key in ids]
    assert np.allclose(list(found.classes_ap.values()), expected)
    found.write_report(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text().count("<polyline") == 200
    for path in (labels, saved):
        with pytest.raises(AnchorkitError, match="replace an input"):
            found.write_results(path, overwrite=True)
