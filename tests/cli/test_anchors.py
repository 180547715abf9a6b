import numpy as np
import pytest

from anchorkit.models import MODELS
from tests.helpers import csv_dataset, voc_folder, write


def test_anchors_in_cells_and_in_pixels(cli, tmp_path):
    rows = [("a", 0, 0, 128, 192), ("a", 5, 5, 5, 9), ("a", 0, 0, 9, 9, "<difficult>1</difficult>")]
    data = voc_folder(tmp_path, {"one": rows}, (832, 832), images=False)
    done = cli("anchors", data, "-k", 1)
    assert "anchors=2,3\n" in done.out
    assert "anchors=64,96\nnum=1\nmask=0\n" in done.out
    assert "416x416, stretched" in done.out
    assert "one.xml:5" in done.err
    assert "Left out 1 box marked difficult" in done.err
    found = cli("anchors", data, "-k", 1, "--json").json
    assert [found[key] for key in ("anchors", "mean_iou", "boxes", "images")] == [[[64, 96]], 1, 1, 1]


@pytest.mark.parametrize(("resize", "expected"), [("letterbox", [64, 64]), ("stretch", [64, 113.78])])
def test_geometry(cli, tmp_path, resize, expected):
    data = voc_folder(tmp_path, {"one": [("a", 0, 0, 192, 192)]}, (1920, 1080), images=False)
    assert cli("anchors", data, "-k", 1, "--size", 640, "--resize", resize, "--json").json["anchors"] == [
        expected
    ]


def test_source_pixels_are_never_the_unit(cli, tmp_path):
    data = csv_dataset(tmp_path, [[1000, 1000]], (4000, 3000))
    assert cli("anchors", data, "-k", 1, "--resize", "letterbox", "--json").json["anchors"] == [[104, 104]]


@pytest.mark.parametrize(
    ("wh", "options", "cause"),
    [
        ([[30, 30]] * 50, "-k 5", "only 1 distinct shape,"),
        ([[10, 10], [20, 20], [30, 30]], "-k 9", "only 3 distinct shapes"),
        ([[10, 10], [20, 20], [30, 30]], "--for yolov3", "only 3 distinct shapes"),
        ([[10, 10]], "--classes unicorn", "no class 'unicorn'"),
        ([[10, 0]], "", "no boxes remain"),
        ([[10, 10]], "--for k210 -k 9", "assumes 5 anchors"),
        ([[10, 10]], "--for tensorflow --compare 0.5,1", "does not give sizes and ratios"),
        ([[2, 2], [2.1, 2], [2, 2.2]], "-k 3 --whole-pixels", "too small for 3 different anchors"),
        ([[10, 10]], "--write out.cfg", "--cfg"),
        ([[10, 10]], "--report boxes.csv", "does not end in .html"),
    ],
)
def test_refusals(cli, tmp_path, wh, options, cause):
    done = cli("anchors", csv_dataset(tmp_path, wh), *options.split())
    assert (done.code, done.out) == (2, "")
    assert cause in done.err


def test_files_in_another_order_give_the_same_output(cli, tmp_path):
    wh = np.random.default_rng(0).uniform(5, 300, (500, 2)).round(1)
    first, second = (
        cli("anchors", csv_dataset(tmp_path, rows), "--for", "yolov3", "--json").json
        for rows in (wh, wh[::-1])
    )
    assert first == second


def test_tiny_boxes_leave_the_coarse_heads_anchors_of_their_own_size(cli, tmp_path):
    data = csv_dataset(tmp_path, np.random.default_rng(0).uniform(6, 20, (300, 2)))
    found = cli("anchors", data, "--for", "yolov3", "--json").json
    assert [(head["stride"], head["boxes"]) for head in found["heads"]] == [(32, 0), (16, 0), (8, 300)]
    assert min(np.prod(found["anchors"][index]) for index in found["masks"][0]) >= 95**2
    assert found["unbanded_iou"] == pytest.approx(
        cli("anchors", data, "-k", 9, "--json").json["mean_iou"], abs=1e-6
    )
    text = cli("anchors", data, "--for", "yolov3").out
    assert f"costs {100 * (found['unbanded_iou'] - found['mean_iou']):.1f} points" in text
    assert "stride 8   100.0%" in text


def test_two_boxes_that_want_one_cell_are_one_collision(cli, tmp_path):
    data = voc_folder(
        tmp_path, {"a": [("x", 85, 85, 115, 115), ("x", 95, 95, 125, 125)]}, (416, 416), images=False
    )
    assert cli("anchors", data, "-k", 1, "--json").json["heads"][0]["collisions"] == 1
    assert "1 box (50.0%) is lost" in cli("anchors", data, "-k", 1).out


def test_the_verdict_on_a_cfg_before_and_after(cli, shapes, tmp_path):
    cfg = write(tmp_path / "old.cfg", MODELS["yolov2-tiny"].build(3).to_cfg())
    before = cli("anchors", shapes, "--cfg", cfg, "--write", tmp_path / "new.cfg", "--json").json
    assert list(before["compared"]) == ["new", "current", "stock YOLOv2", "stock YOLOv3", "Faster R-CNN"]
    assert not before["good_enough"]
    assert set(before["compared"]["current"]["validation"]["by_class"]) == {"disc", "pillar", "wedge"}
    assert "The current anchors are good enough" in cli("anchors", shapes, "--cfg", tmp_path / "new.cfg").out
    assert "already exists" in cli("anchors", shapes, "--cfg", cfg, "--write", cfg).err


@pytest.mark.parametrize(
    "options", ["--compare 64,96", "--compare 2,3 --compare-unit cells", "--compare 2,3 --for yolov2"]
)
def test_pasted_anchors_are_scored_in_a_stated_unit(cli, tmp_path, options):
    found = cli("anchors", csv_dataset(tmp_path, [[64, 96]]), "-k", 1, *options.split(), "--json").json
    assert (found["compared"]["pasted"]["mean_iou"], found["good_enough"]) == (1, True)


def test_auto_says_why_and_what_each_k_costs(cli, tmp_path):
    data = csv_dataset(tmp_path, [[10, 10]] * 50 + [[100, 100]] * 49 + [[100, 90]])
    found = cli("anchors", data, "-k", "auto", "--certify", "--json").json
    assert [(point["k"], point["head_parameters"]) for point in found["curve"]] == [
        (k, k * 6 * 1025) for k in (1, 2, 3)
    ]
    assert found["why_k"].startswith("Chose k = 2")
    assert found["why_k"].endswith("going from 2 to 3 adds 0.1.")
    assert found["mean_iou"] == pytest.approx(0.999)
    assert 0.999 <= found["ceiling"] <= 1


def test_anchors_that_fit_only_the_training_boxes_are_not_recommended(cli, tmp_path):
    csv_dataset(tmp_path / "train", [[10, 10]])
    csv_dataset(tmp_path / "val", [[20, 20]])
    found = cli("anchors", tmp_path, "-k", 1, "--compare", "20,20", "--json").json
    assert (
        found["verdict"]
        == "The pasted anchors are good enough: on validation, the new ones lose 75.0 points of mean IoU."
    )


def test_choosing_classes_leaves_the_models_classes_alone(cli, shapes):
    assert "filters=40 " in cli("anchors", shapes, "--for", "yolov2", "--classes", "disc").out
