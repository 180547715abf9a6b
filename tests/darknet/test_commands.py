"""Darknet's command line, on a model whose every answer is known."""

import io
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from anchorkit import save_model
from tests.helpers import constant_model, picture, random_model, small_detector, write

MODEL = ["obj.data", "a.cfg", "a.weights"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Two 32×32 images. The model finds one cat in each, at (8, 8, 24, 24), scoring 0.75."""
    monkeypatch.chdir(tmp_path)
    cat, nothing = [0, 0, np.log(0.5), np.log(0.25), 20, np.log(3), -20], [0, 0, 0, 0, -20, 0, 0]
    save_model(constant_model(small_detector(width=16, height=16), [cat, nothing]), "a.cfg")
    for stem, rows in (("7", "0 .5 .5 .5 .4"), ("x_8", "0 .1 .1 .2 .2\n1 .5 .5 .5 .5")):
        picture(Path(f"data/{stem}.jpg"), (32, 32))
        write(Path(f"data/{stem}.txt"), rows)
    write(Path("list.txt"), "data/7.jpg\r\ndata/x_8.jpg\r\n")
    write(Path("obj.names"), "cat\n../dog\n")
    add("classes = 2\ntrain = list.txt\nvalid = list.txt\nnames = obj.names")


def add(line):
    with Path("obj.data").open("a") as file:
        print(line, file=file)


def test_test(cli):
    done = cli("detector", "test", "-dont_show", *MODEL, "data/7.jpg", "-ext_output", "-out", "a.json")
    assert done.out.splitlines()[1:] == [
        "cat: 75%\t(left_x:    8   top_y:    8   width:   16   height:   16)"
    ]
    box = {"center_x": 0.5, "center_y": 0.5, "width": 0.5, "height": 0.5}
    found = {"class_id": 0, "name": "cat", "relative_coordinates": box, "confidence": 0.75}
    assert json.loads(Path("a.json").read_text()) == [
        {"frame_id": 1, "filename": "data/7.jpg", "objects": [found]}
    ]
    assert Path("predictions.jpg").exists()
    assert "cat" not in cli("-i", "0", "detector", "test", *MODEL, "data/7.jpg", "-thresh", ".8").out


def test_test_reads_paths_from_stdin_and_saves_labels(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("gone.jpg\r\n\r\ndata/x_8.jpg\r\n"))
    done = cli("detector", "test", *MODEL, "-save_labels")
    assert (done.code, done.out.count("cat: 75%\n"), "gone.jpg: no such file" in done.err) == (2, 1, True)
    assert Path("data/x_8.txt").read_text() == "0 0.5000 0.5000 0.5000 0.5000\n"


@pytest.mark.parametrize(
    ("flags", "ap", "counts"),
    [
        ([], 0.25, "TP = 1, FP = 1, FN = 2, average IoU = 40.00 %"),
        (["-points", "11"], 3 / 11, "TP = 1, FP = 1"),
        (["-iou_thresh", "0.85"], 0, "TP = 0, FP = 2"),
        (["-thresh", "0.8"], 0.25, "TP = 0, FP = 0, FN = 3"),
    ],
)
def test_map(cli, flags, ap, counts):
    out = cli("detector", "map", *MODEL, *flags).out
    assert re.search(rf"mean average precision \(mAP@0\.\d\d\) = {ap:f}, or {100 * ap:.2f} %", out)
    assert counts in out
    assert "class_id = 1, name = ../dog, ap = 0.00%   \t (TP = 0, FP = 0)" in out


def test_difficult_boxes_excuse_detections(cli):
    write(Path("labels/hard_8.txt"), "0 .5 .5 .5 .5")
    write(Path("hard.txt"), "JPEGImages/hard_7.jpg\nJPEGImages/hard_8.jpg")
    add("difficult = hard.txt")
    assert "TP = 1, FP = 0, FN = 2" in cli("detector", "map", *MODEL).out


def test_valid(cli):
    assert cli("detector", "valid", *MODEL).code == 0
    row = " 0.750000 9.000000 9.000000 25.000000 25.000000\n"
    files = {path.name: path.read_text() for path in Path("results").iterdir()}
    assert files == {"comp4_det_test_cat.txt": f"7{row}x_8{row}", "comp4_det_test_.._dog.txt": ""}
    add("eval = coco")
    assert cli("detector", "valid", *MODEL, "-out", "mine").code == 0
    rows = [
        {"image_id": number, "category_id": 1, "bbox": [8, 8, 16, 16], "score": 0.75} for number in (7, 8)
    ]
    assert json.loads(Path("results/mine.json").read_text()) == rows


@pytest.mark.parametrize(
    ("side", "text"),
    [(400, " 80, 80, 200,160, 200,200"), (13, "2.6000,2.6000, 6.5000,5.2000, 6.5000,6.5000")],
)
def test_calc_anchors_opens_no_image(cli, side, text):
    Path("data/7.jpg").unlink()
    write(Path("anchors.txt"), "old")
    done = cli(
        "detector",
        "calc_anchors",
        "obj.data",
        "-num_of_clusters",
        3,
        "-width",
        side,
        "-height",
        side,
        "-show",
    )
    assert (Path("anchors.txt").read_text(), Path("counters_per_class.txt").read_text()) == (
        text,
        "counters_per_class = 2, 1",
    )
    assert all(line in done.out for line in (f"anchors = {text}\n", "avg IoU = 100.00 %", "iterations = "))
    assert "-show is not honoured" in done.err


def test_gen_anchors(cli):
    assert (
        "iterations = "
        in cli("gen_anchors", "-filelist", "list.txt", "-num_clusters", 3, "-output_dir", "o").out
    )
    assert Path("o/anchors3.txt").read_text() == "2.60,2.60, 6.50,5.20, 6.50,6.50\n1.000000\n"
    write(Path("data/7.txt"), "".join(f"0 .5 .5 {i / 20} .5\n" for i in range(1, 20)))
    assert cli("gen_anchors", "-filelist", "list.txt").code == 0
    assert {path.name for path in Path("generated_anchors/anchors").iterdir()} == {
        f"anchors{k}.txt" for k in range(1, 11)
    }


def test_partial_gives_darknets_bytes_even_for_other_classes(cli, darknet):

    save_model(random_model(small_detector(classes=9, net="batch=1")), "b.cfg")
    subprocess.run(
        ["darknet", "partial", "b.cfg", "b.weights", "theirs", "3"], check=True, capture_output=True
    )
    assert cli("partial", "a.cfg", "b.weights", "ours", 3).code == 0
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detector map obj.data a.cfg a.weights -wobble", "'-wobble' is not supported"),
        ("detector map obj.data a.cfg a.weights -thresh", "-thresh has no value"),
        ("detector map obj.data a.cfg a.weights -thresh 0,5", "-thresh is '0,5'"),
        ("detector map obj.data a.cfg a.weights -points 1", "-points is 1"),
        ("detector map obj.data a.cfg", "expected DATA CFG WEIGHTS"),
        ("detector map a.cfg a.cfg a.weights", "a.cfg: this is not a .data file"),
        ("detector -map=0 train obj.data a.cfg", "-map takes no value"),
        ("detector test obj.data a.cfg a.weights data/7.jpg -skipclasses 1-2", "classes from 0 to 1"),
        ("detector test obj.data a.cfg a.weights data/7.jpg -out a.cfg", "would replace an input"),
        ("detector train obj.data a.cfg -gpus 0,1", "-gpus 0,1"),
        ("detector train obj.data a.cfg", "max_batches"),
        ("detector recall obj.data", "`detector recall` is not a command"),
        ("detector calc_anchors obj.data", "-width 416"),
        ("detector calc_anchors obj.data -width 416 -height 416", "only 3 distinct shapes"),
        ("partial a.cfg a.weights a.weights 2", "would replace an input"),
        ("partial a.cfg a.weights b 99", "from 1 to 6"),
        ("gen_anchors", "-filelist"),
    ],
)
def test_what_cannot_be_done_is_named(cli, command, cause):
    done = cli(*command.split())
    assert (done.code, cause in done.err) == (2, True), done.err


def test_each_image_has_its_own_labels_as_darknet_finds_them(cli):
    for folder in ("images", "background"):
        picture(Path(folder, "a.jpg"))
    write(Path("images/a.txt"), "0 .5 .5 .5 .5")
    write(Path("labels/a.txt"), "0 .5 .5 .5 .5\n1 .5 .5 .5 .5")
    write(Path("list.txt"), "images/a.jpg\nbackground/a.jpg")
    assert "unique_truth_count = 1 " in cli("detector", "map", *MODEL, "--unlabelled", "background").out
    assert "2 images are named 'a'" in cli("detector", "valid", *MODEL).err


@pytest.mark.parametrize("names", [["0 star", "1 star"], ["0 toes", "1 toe"], ["dont_show", "dont_show"]])
def test_names_are_taken_as_written_even_with_a_stale_count(cli, names):
    write(Path("obj.data"), "classes=80\nvalid=\xa0list.txt\nnames=obj.names")
    write(Path("obj.names"), "\n".join(names))
    assert re.findall("name = (.*), ap", cli("detector", "map", *MODEL).out) == names


def test_an_absurd_training_step_is_refused(cli):
    write(Path("b.cfg"), small_detector(width=4096, height=4096, net="batch=65536 max_batches=1"))
    assert "would keep over" in cli("detector", "train", "obj.data", "b.cfg").err


@pytest.mark.parametrize(
    "command",
    [
        "detector -dont_show -thresh .8 map obj.data a.cfg a.weights",
        "-nocolor -i 0 --threshold=.8 detector -verbose map obj.data a.cfg a.weights",
        "detector -gpus 0 -DontShow MAP a.weights a.cfg obj.data -thresh .8 -noshow -show_details",
    ],
)
def test_flags_and_files_come_in_any_order_and_spelling(cli, command):
    assert "conf_thresh = 0.80, TP = 0, FP = 0, FN = 3" in cli(*command.split()).out


def test_the_maintained_darknets_training_command(cli):
    write(Path("b.cfg"), small_detector(net="batch=2 max_batches=2"))
    command = "detector -verbose -log output.log -map -dont_show -saveweights 1 train obj.data b.cfg"
    done = cli(*command.split())
    assert done.code == 0, done.err
    assert {path.stem for path in Path("backup").iterdir()} == {"b_1", "b_2", "b_last", "b_best", "b_final"}
    logged = Path("output.log").read_text().splitlines()
    assert sorted(logged) == sorted((done.out + done.err).splitlines())


@pytest.mark.parametrize("spelling", ["calcanchors", "calc-anchors", "CalcAnchors"])
def test_calc_anchors_in_other_spellings(cli, spelling):
    cli("detector", spelling, "obj.data", "--numofclusters", 3, "--width", 400, "--height", 400)
    assert Path("anchors.txt").read_text() == " 80, 80, 200,160, 200,200"


def test_skipclasses_and_nms(cli):
    both = [0, 0, np.log(0.5), np.log(0.25), 20, 2, 2]
    wider = [0, 0, np.log(0.25), np.log(1 / 3), 20, 1, -20]  # 10×8 around the 8×8: an IoU of 0.8
    save_model(constant_model(small_detector(width=16, height=16), [both, wider]), "a.cfg", overwrite=True)

    def found(*flags):
        return sorted(cli("detector", "test", *MODEL, "data/7.jpg", *flags).out.splitlines()[1:])

    assert found() == ["../dog: 88%", "cat: 88%"]
    assert found("-skip-classes=1") == ["cat: 88%"]
    assert found("-skipclasses", "0-1") == []
    assert found("-nms", ".9") == ["../dog: 88%", "cat: 73%", "cat: 88%"]


def test_save_labels_keeps_every_version_that_it_changes(cli):
    def save(*flags):
        return cli("detector", "test", *MODEL, "data/7.jpg", "-save_labels", *flags)

    assert "7.txt.1.bak" in save().err
    assert "replaces" not in save().err
    save("-thresh", ".9")
    assert {path.name: path.read_text() for path in Path("data").glob("7.txt*")} == {
        "7.txt": "",
        "7.txt.1.bak": "0 .5 .5 .5 .4",
        "7.txt.2.bak": "0 0.5000 0.5000 0.5000 0.5000\n",
    }
    assert cli("check", "data", "--json").json["boxes"] == 2


def test_save_labels_says_when_it_hides_labels_in_another_folder(cli):
    own = write(Path("labels/a.txt"), "1 .5 .5 .2 .2")
    done = cli("detector", "test", *MODEL, picture(Path("images/a.jpg")), "-save_labels")
    assert (f"in place of {own}" in done.err, own.read_text()) == (True, "1 .5 .5 .2 .2")


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("detector test obj.data a.cfg a.weights predictions.jpg", "predictions.jpg"),
        ("detector test obj.data a.cfg a.weights", "predictions.jpg"),
        ("detector test obj.data a.cfg a.weights -out typed.txt", "typed.txt"),
        ("detector test obj.data a.cfg a.weights -log typed.txt", "typed.txt"),
        ("detector test obj.data a.cfg a.weights -out data/x_8.jpg", "data/x_8.jpg"),
        ("detector test obj.data a.cfg a.weights data/7.jpg -out obj.names", "obj.names"),
        ("detector test obj.data a.cfg a.weights data/7.jpg -out list.txt", "list.txt"),
        ("detector map obj.data a.cfg a.weights -log list.txt", "list.txt"),
        ("detector map obj.data a.cfg a.weights -log data/7.txt", "data/7.txt"),
        ("detector calc_anchors other.data -width 99 -height 99 -num_of_clusters 1", "anchors.txt"),
        ("gen_anchors -filelist anchors1.txt -output_dir . -num_clusters 1", "anchors1.txt"),
        ("partial a.cfg a.weights ./a.cfg 2", "a.cfg"),
    ],
)
def test_no_output_replaces_an_input(cli, monkeypatch, command, kept):
    picture(Path("predictions.jpg"))
    picture(Path("anchors.jpg"))
    write(Path("anchors.txt"), "0 .5 .5 .5 .5")
    write(Path("anchors1.txt"), "anchors.jpg")
    write(Path("other.data"), "classes=2\ntrain=anchors1.txt")
    typed = write(Path("typed.txt"), "data/7.jpg\npredictions.jpg\ndata/x_8.jpg\n")
    before = Path(kept).read_bytes()
    with typed.open() as paths:
        monkeypatch.setattr("sys.stdin", paths)
        done = cli(*command.split())
    assert (done.code, f"{kept}: the output would replace an input" in done.err) == (2, True), done.err
    assert Path(kept).read_bytes() == before


@pytest.mark.parametrize(("group", "count"), [("detector", 5), ("partial", 1), ("gen_anchors", 1)])
def test_the_examples_in_the_help_have_only_arguments_that_their_commands_take(cli, group, count):
    Path("obj.data").unlink()
    examples = cli(group, "--help").out.partition("Example:\n")[2].splitlines()
    assert len(examples) == count
    for example in examples:
        error = cli(*example.split()[1:]).err
        assert ("no such file" in error, "not honoured" in error) == (True, False), error
