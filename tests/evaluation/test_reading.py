import json

import numpy as np
import pytest

from anchorkit import AnchorkitError, evaluate_detections, read_dataset
from tests.helpers import coco_document, write, yolo_folder

# Each is one detection of the brush at (10, 10, 30, 30) in b.jpg, which is 100×50, scoring 0.1.
RESULT = {"image_id": 70, "category_id": 90, "bbox": [10, 10, 20, 20], "score": 0.1}
FRACTIONS = {"center_x": 0.2, "center_y": 0.4, "width": 0.2, "height": 0.4}
FILES = [
    ("a.json", None, json.dumps([RESULT])),
    (
        "a.json",
        None,
        json.dumps(
            {
                "images": [{"id": 4, "file_name": "B.png"}],
                "categories": [{"id": 1, "name": "Brush"}],
                "annotations": [{**RESULT, "image_id": 4, "category_id": 1}],
            }
        ),
    ),
    (
        "a.json",
        None,
        json.dumps(
            [
                {
                    "filename": "C:\\x\\b.jpg",
                    "objects": [{"name": "brush", "relative_coordinates": FRACTIONS, "confidence": 0.1}],
                }
            ]
        ),
    ),
    (
        "a.jsonl",
        None,
        json.dumps(
            {"source": "x/b.jpg", "detections": [{"box": [10, 10, 30, 30], "score": 0.1, "name": "brush"}]}
        ),
    ),
    ("comp4_det_test_brush.txt", None, "b 0.1 10 10 30 30\r\n\r\nelsewhere 0.9 1 1 9 9"),
    ("b.txt", "xyxy", "Results\nbrush;0,1;10;10;30;30"),
    ("b.txt", "xywh", "1 0.1 10 10 20 20"),
    ("b.TXT", "cxcywh", "1,0.1,0.2,0.4,0.2,0.4"),
    ("b.txt", "yolo", "1 0.2 0.4 0.2 0.4 0.1"),
]


@pytest.fixture
def score(tmp_path):
    labels = write(tmp_path / "labels.json", json.dumps(coco_document()))

    def run(name, columns, text, names="car\nbrush"):
        write(tmp_path / "found" / name, text)
        listed = write(tmp_path / "a.names", names) if names and name != "a.json" else None
        return evaluate_detections(tmp_path / "found", labels, detections_format=columns, names=listed)

    return run


@pytest.mark.parametrize(("name", "columns", "text"), FILES, ids=range(len(FILES)))
def test_every_format_gives_the_same_detection(score, tmp_path, name, columns, text):
    found = score(name, columns, text)
    assert list(map(len, found.detections)) == [0, 1, 0]
    assert found.classes == pytest.approx({"person": 0, "brush": 1})
    found.write_results(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == [
        {**RESULT, "bbox": pytest.approx(RESULT["bbox"])}
    ]


@pytest.mark.parametrize(
    ("name", "columns", "text", "cause"),
    [
        ("b.txt", None, "brush 0.1 10 10 30 30", "Give --detections-format"),
        ("b.txt", "xyxy", "2 0.1 10 10 30 30", r"b\.txt:1: class 2 has no name"),
        ("b.txt", "xyxy", "tooth brush 0.1 10 10 30 30", "no class 'tooth brush'.*'brush'"),
        ("b.txt", "xyxy", "brush 10 10 30 30 0.1", r"b\.txt:1: the score is 10"),
        ("b.txt", "xyxy", "brush 0.1 50 10 20 20", "negative side"),
        ("b.txt", "xyxy", "brush 0.1 10 10 30", r"b\.txt:1: cannot read"),
        ("b.txt", "xywh", "brush 0.1 0.2 0.4 0.2 0.4", "look like fractions"),
        ("b.txt", "cxcywh", "brush 0.1 10 10 30 30", "look like pixels"),
        ("z.txt", "xyxy", "brush 0.1 10 10 30 30", "all in 1 image that 'all' lacks"),
        ("a.json", None, json.dumps([{**RESULT, "category_id": 2}]), "no category 2"),
        (
            "comp4_det_test_brush.txt",
            None,
            "day/b 0.1 1 1 9 9\nnight/b 0.1 1 1 9 9",
            "both 'day/b' and 'night/b'",
        ),
        ("a.json", None, json.dumps(coco_document()), "has no score"),
    ],
    ids=range(12),
)
def test_bad_detections(score, name, columns, text, cause):
    with pytest.raises(AnchorkitError, match=cause):
        score(name, columns, text)


def test_numbered_classes_are_never_guessed(score):
    with pytest.raises(AnchorkitError, match="--names"):
        score("b.txt", "xywh", "2 0.1 10 10 20 20", names=None)


def test_no_detections_score_zero(score):
    found = score("a.json", None, "[]")
    assert (found.map50, found.diagnosis.best.f1, len(found.diagnosis.worst)) == (0, 0, 2)


def test_every_layout_of_voc100_agrees(shared):
    root, scores = shared / "formats" / "voc100", []
    layouts = {"abs_xywh": "xywh", "abs_xyx2y2": "xyxy", "rel_xywh": "cxcywh", "coco_format": None}
    for labels in ("pascalvoc_format", "imagenet_format", "coco_format_v1", "coco_format_v2", "yolo_format"):
        data = read_dataset(root / "gts" / labels, images=root / "images")
        for folder, columns in layouts.items():
            found = evaluate_detections(
                root / "dets" / folder, data, detections_format=columns, names=root / "voc.names"
            )
            assert (len(data.xyxy), sum(map(len, found.detections))) == (273, 452)
            scores.append(found.map50)
    assert 0.5 < scores[0] < 0.8
    assert np.ptp(scores) < 1e-6


def test_two_runs_files_are_not_merged(score, tmp_path):
    write(tmp_path / "found/comp4_det_val_brush.txt", "b 0.1 10 10 30 30")
    with pytest.raises(AnchorkitError, match="is for 'brush' too"):
        score(*FILES[4])


@pytest.mark.parametrize(
    ("category", "more", "found"),
    [(0, {}, "a"), (1, {"category_name": "b"}, "b"), (1, {"file_name": "x.jpg"}, "a"), (3, {}, "c")],
)
def test_coco_results_for_other_labels_count_from_0_or_1(tmp_path, category, more, found):
    data = yolo_folder(tmp_path, {"x": "".join(f"{i} .5 .5 1 1\n" for i in range(3))}, names="a\nb\nc")
    result = {"image_id": "x", "category_id": category, "bbox": [0, 0, 100, 50], "score": 0.9, **more}
    file = write(tmp_path / "found/a.json", json.dumps([result]))
    scores = evaluate_detections(file, data, names=data / "classes.txt").classes
    assert [name for name, ap in scores.items() if ap] == [found]
