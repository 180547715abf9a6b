import csv
import tarfile
from dataclasses import replace

import numpy as np
import pytest

from anchorkit import Detections, evaluate_detections, read_dataset
from anchorkit.evaluation import PROTOCOLS
from anchorkit.evaluation.diagnosis import diagnose
from tests.helpers import voc_folder

ONE, TWO, NOTHING = [0, 0, 10, 10], [20, 20, 40, 40], [60, 0, 70, 10]


def truth_of(folder, *objects):
    dataset = read_dataset(voc_folder(folder, {"a": objects}, images=False))
    return replace(dataset, names=("cat", "dog"))


def ranked(*boxes, class_ids=0):
    scores = 0.9 - 0.1 * np.arange(len(boxes))
    return [Detections(np.array(boxes, float).reshape(-1, 4), np.zeros(len(boxes), int) + class_ids, scores)]


@pytest.mark.parametrize(
    ("protocol", "classes"),
    [("voc12", {"cat": 5 / 6}), ("voc07", {"cat": 28 / 33}), ("darknet", {"cat": 5 / 6, "dog": 0})],
)
def test_true_false_true_by_hand(tmp_path, protocol, classes):
    truth = truth_of(tmp_path, ("cat", *ONE), ("cat", *TWO))
    found = PROTOCOLS[protocol](truth, ranked(ONE, NOTHING, TWO))
    assert (found.classes, found.map) == (pytest.approx(classes), None)
    assert found.map50 == pytest.approx(np.mean(list(classes.values())))
    assert PROTOCOLS[protocol](truth, ranked()).map50 == 0


@pytest.mark.parametrize(("protocol", "ap"), [("voc12", 1), ("darknet", 0), ("coco", 1)])
def test_an_iou_of_exactly_a_half(tmp_path, protocol, ap):
    # With VOC's extra pixel it is 6/11. Darknet wants more than a half, and COCO at least a half.
    assert PROTOCOLS[protocol](truth_of(tmp_path, ("cat", *ONE)), ranked([0, 0, 10, 5])).classes[
        "cat"
    ] == pytest.approx(ap)


@pytest.mark.parametrize(("protocol", "ap"), [("voc12", 0.5), ("darknet", 0.5), ("coco", 1)])
def test_only_coco_gives_a_second_choice(tmp_path, protocol, ap):
    truth = truth_of(tmp_path, ("cat", *TWO), ("cat", 22, 20, 42, 40))
    assert PROTOCOLS[protocol](truth, ranked(TWO, TWO)).classes["cat"] == pytest.approx(ap)


@pytest.mark.parametrize(("protocol", "ap"), [("voc12", 0), ("darknet", 1)])
def test_a_difficult_box_competes_in_voc_and_only_excuses_in_darknet(tmp_path, protocol, ap):
    hard = "<difficult>1</difficult>"
    truth = truth_of(tmp_path, ("cat", *ONE, hard), ("cat", *TWO, hard), ("cat", 22, 20, 42, 40))
    assert PROTOCOLS[protocol](truth, ranked(ONE, ONE, TWO)).classes["cat"] == ap


def test_the_diagnosis_by_hand(tmp_path):
    third, fourth = [80, 0, 90, 10], [80, 30, 90, 40]
    truth = truth_of(tmp_path, ("cat", *ONE), ("cat", *TWO), ("cat", *third), ("cat", *fourth))
    found = diagnose(truth, ranked(ONE, third, TWO, NOTHING, class_ids=[0, 1, 0, 0]), "coco")
    assert found.best == pytest.approx((0.65, 2 / 3, 2 / 4, 4 / 7))
    assert found.confusion == {("cat", "cat"): 2, ("cat", "dog"): 1, ("cat", None): 1}
    assert found.curves["cat"].tolist() == [1] * 51 + [0] * 50
    ((_, missed, false),) = found.worst
    assert (missed.xyxy.tolist(), false.xyxy.tolist()) == ([third, fourth], [third])


def test_voc_2007_test_matches_the_reference_code(shared, tmp_path):
    for name in ("voc2007", "voc-detections"):
        with tarfile.open(shared / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
    found = evaluate_detections(tmp_path / "voc-detections", tmp_path / "VOC2007", split="test")
    with (shared / "voc-detections-ap.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["class"] in found.classes]
    assert (len(rows), sum(map(len, found.detections))) == (20, 101_139)
    for protocol in ("voc07", "voc12"):
        expected = {row["class"]: float(row[protocol]) for row in rows}
        assert PROTOCOLS[protocol](found.dataset, found.detections).classes == pytest.approx(
            expected, abs=1e-6
        )
