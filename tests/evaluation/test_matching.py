"""Which class and which image a saved detection is given to."""

import json

import pytest

from anchorkit import AnchorkitError, evaluate_detections
from tests.helpers import voc_folder, write, yolo_folder

WHOLE = [0, 0, 100, 50]
DIGITS = [str(number) for number in range(11)]


def labelled(folder, names, count=None):
    """One image, with a box of each class that fills it."""
    rows = "".join(f"{index} .5 .5 1 1\n" for index in range(count or len(names)))
    return yolo_folder(folder / "data", {"x": rows}, names="\n".join(names))


def found_classes(*arguments, **options):
    return [name for name, ap in evaluate_detections(*arguments, **options).classes.items() if ap]


def results(folder, *rows):
    defaults = {"image_id": "x", "category_id": 1, "bbox": WHOLE, "score": 0.9}
    return write(folder / "found.json", json.dumps([defaults | row for row in rows]))


def detected(name, class_id, source="x.jpg"):
    return {
        "source": source,
        "detections": [{"box": WHOLE, "score": 0.9, "class_id": class_id, "name": name}],
    }


def coco_labels(folder, images, categories=(1,)):
    """`images` maps ids to file names. Each has a box of the first category."""
    document = {
        "images": [
            {"id": key, "file_name": name, "width": 100, "height": 50} for key, name in images.items()
        ],
        "categories": [{"id": key, "name": f"c{key}"} for key in categories],
        "annotations": [{"image_id": key, "category_id": categories[0], "bbox": WHOLE} for key in images],
    }
    return write(folder / "labels.json", json.dumps(document))


@pytest.mark.parametrize(("columns", "row"), [("yolo", "0 .5 .5 1 1 .9"), ("xyxy", "0 .9 0 0 100 50")])
def test_a_digit_that_may_be_a_name_or_a_position_is_asked_about(tmp_path, columns, row):
    data = labelled(tmp_path, ["plate", "1", "0"])
    file = write(tmp_path / "found/x.txt", row)
    with pytest.raises(AnchorkitError, match=r"(?s)x\.txt:1: .*--names"):
        found_classes(file, data, detections_format=columns)
    assert found_classes(file, data, detections_format=columns, names=data / "classes.txt") == ["plate"]
    assert found_classes(file, data, detections_format=columns, numbering="names") == ["0"]


@pytest.mark.parametrize(
    ("names", "written"),
    [(["plate", "1", "0"], ["plate", "0"]), (["20", "50"], ["50"]), (["0", "1", "A"], ["1"])],
)
def test_digits_that_can_only_be_names_are_names(tmp_path, names, written):
    file = write(tmp_path / "found/x.txt", "".join(f"{name} .9 0 0 100 50\n" for name in written))
    assert found_classes(file, labelled(tmp_path, names), detections_format="xyxy") == written


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.jsonl", json.dumps(detected("2", 2))),
        ("a.json", json.dumps([detected("2", 7)], indent=1)),
        ("comp4_det_test_2.txt", "x .9 0 0 100 50"),
    ],
)
def test_stated_digit_names_match_by_name(tmp_path, file, text):
    data = voc_folder(tmp_path / "data", {"x": [(name, *WHOLE) for name in DIGITS]})
    assert found_classes(write(tmp_path / file, text), data) == ["2"]


def test_named_detections_match_unnamed_labels_by_their_stated_position(tmp_path):
    data = labelled(tmp_path, [], count=2)
    assert found_classes(write(tmp_path / "a.jsonl", json.dumps(detected("dog", 1))), data) == ["1"]
    file = write(tmp_path / "comp4_det_test_dog.txt", "x .9 0 0 100 50")
    with pytest.raises(AnchorkitError, match="--names"):
        found_classes(file, data)
    assert found_classes(file, data, names=write(tmp_path / "a.names", "cat\ndog")) == ["1"]


def test_categories_that_fit_two_numberings_are_asked_about(cli, tmp_path):
    data = labelled(tmp_path, "abc")
    command = "eval", "--detections", results(tmp_path, {}), data, "--names", data / "classes.txt", "--json"
    asked = cli(*command)
    assert asked.code == 2
    assert "--numbering" in asked.err
    assert cli(*command, "--numbering", "from-0").json["classes"] == pytest.approx({"a": 0, "b": 1, "c": 0})
    assert cli(*command, "--numbering", "from-1").json["classes"] == pytest.approx({"a": 1, "b": 0, "c": 0})


def test_cocos_own_ids_are_recognised_by_their_gaps(tmp_path):
    data = labelled(tmp_path, [f"c{index}" for index in range(80)])
    file = results(tmp_path, {"category_id": 13}, {"category_id": 90})
    assert found_classes(file, data, names=data / "classes.txt") == ["c11", "c79"]


def test_our_own_results_read_back_without_options(tmp_path):
    data = labelled(tmp_path, "abc")
    first = evaluate_detections(write(tmp_path / "a.jsonl", json.dumps(detected("b", 1))), data)
    first.write_results(tmp_path / "again.json")
    assert found_classes(tmp_path / "again.json", data) == ["b"]


def test_ultralytics_categories_are_not_taken_for_label_ids_from_0(tmp_path):
    labels = coco_labels(tmp_path, {1: "x.jpg"}, categories=(0, 1))
    file = results(tmp_path, {"file_name": "x.jpg"})
    with pytest.raises(AnchorkitError, match="--names"):
        found_classes(file, labels)
    assert found_classes(file, labels, names=write(tmp_path / "a.names", "c0\nc1")) == ["c0"]


def test_a_file_name_comes_before_an_id_and_a_contradiction_is_an_error(tmp_path):
    labels = coco_labels(tmp_path, {0: "0001.png", 1: "0002.png"})
    found = evaluate_detections(results(tmp_path, {"image_id": 1, "file_name": "0001.png"}), labels)
    assert list(map(len, found.detections)) == [1, 0]
    with pytest.raises(AnchorkitError, match=r"'0002\.png', but '0001\.png'"):
        evaluate_detections(results(tmp_path, {"image_id": 0, "file_name": "0002.png"}), labels)
    with pytest.raises(AnchorkitError, match="look like file names"):
        evaluate_detections(results(tmp_path, {"image_id": 1}, {"image_id": 2}), labels)


@pytest.mark.parametrize(("source", "counts"), [("far/a.png", [0, 1, 0]), ("A.jpg", [0, 0, 1])])
def test_a_suffix_and_letter_case_tell_namesakes_apart(tmp_path, source, counts):
    labels = coco_labels(tmp_path, {1: "a.jpg", 2: "a.png", 3: "A.jpg"})
    file = write(tmp_path / "a.jsonl", json.dumps(detected("c1", 0, source)))
    assert list(map(len, evaluate_detections(file, labels).detections)) == counts


@pytest.mark.parametrize("stem", ["bus", "tree", "road", "fox", "u0041", "uface", "up", "é"])
@pytest.mark.parametrize("layout", ["darknet", "unescaped", "escaped"])
def test_darknets_windows_paths(tmp_path, stem, layout):
    data = yolo_folder(tmp_path / "data", {stem: "0 .5 .5 1 1"})
    box = {"center_x": 0.5, "center_y": 0.5, "width": 1, "height": 1}
    objects = json.dumps([{"class_id": 0, "name": "cat", "relative_coordinates": box, "confidence": 0.9}])
    start = {
        "darknet": f'{{\r\n "frame_id":1, \r\n "filename":"obj\\{stem}.jpg"',
        "unescaped": f'{{"filename": "\\\\server\\new\\{stem}.jpg"',
        "escaped": '{"filename": ' + json.dumps(f"C:\\new\\{stem}.jpg"),
    }[layout]
    file = write(tmp_path / "found.json", f'[\n{start}, "objects": {objects}}}]')
    assert evaluate_detections(file, data).map50 == pytest.approx(1)


def test_empty_results_score_zero_under_any_numbering(tmp_path):
    assert found_classes(results(tmp_path), labelled(tmp_path, "abc"), numbering="from-1") == []
