"""Saved results live beside labels without harm, and conversion keeps what classes are."""

import json

import pytest

from anchorkit import AnchorkitError, read_dataset
from anchorkit.claims import job
from anchorkit.data.names import are_numbered
from anchorkit.workflows.convert import convert
from anchorkit.workflows.evaluate import evaluate_detections
from tests.data.test_other_formats import labelme
from tests.data.test_tool_formats import task, via
from tests.helpers import coco_document, picture, write, yolo_folder

SHAPES = labelme("rectangle", [10, 5], [30, 45])


@pytest.fixture
def score(tmp_path):
    picture(tmp_path / "data/a b.jpg")
    write(tmp_path / "data/a b.json", SHAPES)
    saved = write(tmp_path / "found/a b.txt", "cat 0.9 10 5 30 45").parent
    return lambda: evaluate_detections(saved, tmp_path / "data", detections_format="xyxy")


@pytest.mark.parametrize("folder", ["data", "found"])
def test_results_beside_the_inputs_can_be_written_again(tmp_path, score, folder):
    for _ in range(2):
        with job():
            score().write_results(tmp_path / folder / "results.json", overwrite=True)
    assert json.loads((tmp_path / folder / "results.json").read_text())[0]["bbox"] == [10, 5, 20, 40]


@pytest.mark.parametrize(
    "labels", [json.dumps(coco_document()), SHAPES, via(), json.dumps([task({"image": "a.jpg"}, {})])]
)
def test_results_replace_no_labels_even_if_those_were_not_read(tmp_path, score, labels):
    other = write(tmp_path / "test.json", labels)
    with pytest.raises(AnchorkitError, match="would replace labels"):
        score().write_results(other, overwrite=True)
    assert other.read_text() == labels


@pytest.mark.parametrize("to", ["darknet", "yolo", "voc", "coco"])
def test_classes_without_names_keep_their_positions_through_convert(tmp_path, to):
    data = yolo_folder(tmp_path / "data", {"a": "10 .3 .5 .2 .4\n2 .7 .5 .3 .6"}, names="")
    convert(data, tmp_path / "out", to=to)
    converted = read_dataset(tmp_path / "out")
    assert are_numbered(converted.names)
    assert converted.class_ids.tolist() == [10, 2]
