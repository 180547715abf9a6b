import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
from PIL import Image

from anchorkit import load_model
from tests.helpers import small_detector, voc_folder, write, yolo_folder
from tests.references import coco


def test_eval_is_pycocotools_on_what_detect_prints(cli, shapes_model, shapes):
    truths = coco.yolo_truths(shapes / "images/val", shapes / "labels/val")
    lines = [
        json.loads(line)
        for line in cli(
            "detect", shapes_model, shapes / "images/val", "--threshold", 0.001, "--json"
        ).out.splitlines()
    ]
    assert [(line["source"], line["width"], line["height"]) for line in lines] == [
        (str(path), 320, 240) for path in truths
    ]
    assert set(lines[0]["detections"][0]) == {"box", "score", "class_id", "name"}
    ap50, ap, by_class = coco.score(list(truths.values()), [line["detections"] for line in lines], 3)
    ours = cli("eval", shapes_model, shapes, "--json").json
    assert (ours["protocol"], list(ours["classes"])) == ("coco", ["disc", "pillar", "wedge"])
    assert [ours["map50"], ours["map"], *ours["classes"].values()] == pytest.approx(
        [ap50, ap, *by_class], abs=2e-3
    )
    assert f"{ours['map50']:.4f}" in cli("eval", shapes_model, shapes).out


def test_train_prints_only_json_to_stdout(cli, shapes, small_cfg, tmp_path):
    done = cli(
        "train", shapes, "--split", "all", "--model", small_cfg, "--epochs", 2, "--out", tmp_path, "--json"
    )
    assert (done.json["map50"], done.json["map"], done.json["epochs"]) == (None, None, 2)
    assert done.json["images_per_second"] > 0
    assert "96x64, stretched" in done.err


def test_ctrl_c_exits_with_130_and_a_usable_model(shapes, small_cfg, tmp_path):
    command = [sys.executable, "-m", "anchorkit", "train", shapes, "--model", small_cfg, "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if " left " in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert load_model(tmp_path).seen > 0


def test_detect_writes_only_when_asked_and_never_over_a_source(cli, trained, shapes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    same_name = [shapes / "images" / split / "0000.jpg" for split in ("train", "val")]
    assert cli("detect", trained.folder, *same_name).code == 0
    assert not list(tmp_path.iterdir())

    assert cli("detect", trained.folder, *same_name, "--out", "drawn").code == 0
    assert sorted(path.name for path in (tmp_path / "drawn").iterdir()) == ["0000-2.jpg", "0000.jpg"]
    assert "already exists" in cli("detect", trained.folder, *same_name, "--out", "drawn").err
    assert "replace an input" in cli("detect", trained.folder, "drawn", "--out", "drawn", "--overwrite").err

    cli("detect", trained.folder, same_name[0], "--out", "one.png")
    with Image.open("one.png") as drawn:
        assert (drawn.format, drawn.size) == ("PNG", (320, 240))
    printed = cli("detect", trained.folder, *same_name, "--out", "found.jsonl", "--json").out
    assert (tmp_path / "found.jsonl").read_text() == printed


def test_one_bad_image_does_not_stop_the_rest(cli, trained, shapes, tmp_path):
    write(tmp_path / "a.jpg", "not a picture")
    shutil.copy(shapes / "images/val/0000.jpg", tmp_path / "b.jpg")
    done = cli("detect", trained.folder, tmp_path, "--json")
    assert (done.code, json.loads(done.out)["source"]) == (2, str(tmp_path / "b.jpg"))
    assert "a.jpg: this is not a readable image" in done.err


def test_export(cli, trained, shapes, tmp_path):
    out = tmp_path / "raw.onnx"
    assert (
        "192x128, stretched" in cli("export", trained.folder, "--out", out, "--raw", "--size", "192x128").out
    )
    assert "192x128, stretched" in cli("detect", out, shapes / "images/val/0000.jpg").err
    assert "already exists" in cli("export", trained.folder, "--out", out).err


def test_control_characters_in_names_do_not_reach_the_terminal(cli, shapes_model, shapes, tmp_path):
    names = write(tmp_path / "a.names", "\x1b[2J\n" * 3)
    out = cli(
        "detect", shapes_model, shapes / "images/val/0000.jpg", "--threshold", 0.01, "--names", names
    ).out
    assert "\\x1b[2J" in out
    assert "\x1b" not in out


def test_the_demo_runs_every_stage_and_keeps_earlier_ones(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "runs/demo/notes.txt", "mine")
    done = cli("demo", "--time", "3s")
    assert done.code == 0
    assert [line.split()[2] for line in done.out.splitlines() if line.startswith("$")] == [
        "anchors",
        "train",
        "eval",
        "detect",
    ]
    shares = re.findall(r"^stride \d+ +([\d.]+)%", done.out, re.MULTILINE)
    assert [float(share) > 10 for share in shares] == [True, True]
    assert (tmp_path / "runs/demo-2/run/report.html").exists()
    assert len(list((tmp_path / "runs/demo-2/detections").iterdir())) == 2


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("anchors gone", "gone: no such file or folder"),
        ("anchors empty", "empty: no labels are found"),
        ("anchors pixels", "a.txt:2: '0 320 240 50 80' has values that look like pixels"),
        ("anchors voc --format coco-ish", "unknown format"),
        ("anchors voc --size big", "'big' is not an input size"),
        ("anchors voc --method magic", "Choose from: best, kmeans, euclidean"),
        ("anchors voc -k 0", "k is 0"),
        ("anchors voc --split test", "no 'test' split"),
        ("train voc --out o --model yolov99", "no model 'yolov99'"),
        ("train voc --out o --model darknet19", "classifier"),
        ("train voc --out o --model wrong.cfg", "wrong.cfg:34: filters=15"),
        ("train voc --out o --model short.cfg", "short.weights: the file has 24 bytes"),
        ("train voc --out o --time 10", "Write it like 90s"),
        ("train voc --out o --time 1m --epochs 1", "--time or --epochs"),
        ("train voc --out o --device tpu", "no device 'tpu'"),
        ("train voc --out o --batch 0", "batch is 0"),
        ("train voc --out o --val-split test", "no 'test' split"),
        ("train voc --out wrong.cfg/o", "cannot be written"),
        ("detect gone voc", "gone: no such file or folder"),
        ("detect empty voc", "this folder has no model.cfg"),
        ("detect short.weights voc", "short.weights: the file has 24 bytes, but short.cfg needs"),
        ("detect short.cfg gone.jpg", "gone.jpg: no such file"),
        ("detect short.cfg voc", "short.weights: the file has 24 bytes, but short.cfg needs"),
        ("detect short.cfg voc --threshold 25", "from 0 to 1"),
        ("detect short.cfg voc --out found.csv", ".jsonl file"),
        ("eval wrong.cfg voc", "Set filters=14"),
        ("export gone.cfg --out a.onnx", "gone.cfg: no such file"),
    ],
)
def test_bad_input_is_a_few_lines_and_exit_2(cli, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    yolo_folder(tmp_path / "pixels", {"a": "0 .5 .5 .1 .1\n0 320 240 50 80"})
    voc_folder(tmp_path / "voc", {"a": [("cat", 1, 2, 30, 40)]})
    write(tmp_path / "wrong.cfg", small_detector().replace("filters=14", "filters=15"))
    write(tmp_path / "short.cfg", small_detector())
    write(tmp_path / "short.weights", bytes(24))
    before = set(tmp_path.iterdir())
    done = cli(*command.split())
    assert (done.code, done.out) == (2, "")
    assert cause in done.err
    assert 2 <= len(done.err.splitlines()) <= 5
    assert set(tmp_path.iterdir()) == before
