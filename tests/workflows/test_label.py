import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import anchorkit
from anchorkit import AnchorkitError, Detector, convert, label, read_dataset
from anchorkit.data.writers import WRITERS
from benchmarks import planted
from benchmarks.common import ROOT, TOOLS_PYTHON
from tests.helpers import box_table, coco_document, need, picture, snapshot, voc_folder, write

TOOLS = {
    "cvat": "cvat",
    "label_studio": "label-studio",
    "labelme": "labelme",
    "x_anylabeling": "X-AnyLabeling",
    "labelimg": "labelImg",
}


@pytest.fixture
def photos(shapes, tmp_path):
    """Twelve images without labels. One has an awkward name, and one is blank."""
    folder = shutil.copytree(shapes / "images/val", tmp_path / "photos")
    (folder / "0001.jpg").rename(folder / "é + b.jpg")
    cv2.imwrite(str(folder / "0002.jpg"), np.full((60, 80, 3), 128, np.uint8))
    return folder


def detected(model, folder, **options):
    detector = Detector(model, **options)
    return sorted(
        (path.name, one.name, one.box, one.score) for path in folder.iterdir() for one in detector(path)
    )


def assert_same(rows, expected, tolerance=1e-3):
    assert [row[:2] for row in rows] == [row[:2] for row in expected]
    assert np.allclose([row[2] for row in rows], [row[2] for row in expected], rtol=0, atol=tolerance)


@pytest.mark.parametrize("to", WRITERS)
def test_every_format_reads_back_as_the_detections(cli, shapes_model, photos, tmp_path, to):
    before = snapshot(photos)
    done = cli("label", shapes_model, photos, "--out", tmp_path / "out", "--to", to, "--json").json
    expected = detected(shapes_model, photos)
    again = read_dataset(tmp_path / "out")
    assert_same(box_table(again), expected)
    assert (done["images"], done["boxes"], len(again), again.unlabelled.sum()) == (12, len(expected), 12, 0)
    marked = [
        path.name for path in snapshot(tmp_path / "out") if b"model-labelled by small" in path.read_bytes()
    ]
    assert marked
    assert "Correct them" in (tmp_path / "out/MODEL-LABELLED.md").read_text()
    assert snapshot(photos) == before


@pytest.mark.parametrize("to", WRITERS)
def test_finding_nothing_still_gives_a_dataset(shapes_model, photos, tmp_path, to):
    assert label(shapes_model, photos, tmp_path / "out", to=to, threshold=1).boxes == 0
    again = read_dataset(tmp_path / "out")
    assert (len(again), len(again.xyxy)) == (12, 0)


def imported(tool, folder):
    need(TOOLS_PYTHON.exists(), "the labelling tools: run `make tools`")
    command = [TOOLS_PYTHON, ROOT / "tests/references/label_tools.py", tool, folder]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    return sorted((f"{stem}.jpg", *rest) for stem, *rest in rows)


@pytest.mark.parametrize(("tool", "to"), TOOLS.items())
def test_each_tools_own_importer_agrees(shapes_model, shapes, photos, tmp_path, tool, to):
    tolerance = 1 if tool == "labelimg" else 0.01  # labelImg cuts corners to whole pixels
    label(shapes_model, photos, tmp_path / "labelled", to=to)
    rows, expected = imported(tool, tmp_path / "labelled"), detected(shapes_model, photos)
    assert_same(rows, expected, tolerance)
    if tool != "labelimg":
        assert [row[3] for row in rows] == pytest.approx([row[3] for row in expected], abs=1e-4)
    convert(shapes, tmp_path / "converted", to=to)
    truth = box_table(read_dataset(tmp_path / "converted", "all"))
    assert_same(imported(tool, tmp_path / "converted"), truth, tolerance)


def test_coco_keeps_the_scores(shapes_model, photos, tmp_path):
    label(shapes_model, photos, tmp_path / "out", to="coco", classes="wedge")
    written = COCO(tmp_path / "out/annotations/instances_train.json")
    expected = sorted(row[3] for row in detected(shapes_model, photos) if row[1] == "wedge")
    assert sorted(one["score"] for one in written.anns.values()) == pytest.approx(expected, abs=1e-4)
    assert [one["name"] for one in written.cats.values()] == ["wedge"]


@pytest.mark.parametrize("to", WRITERS)
@pytest.mark.parametrize("given", ["dataset", "images", "files"])
def test_labelled_images_are_skipped(shapes_model, shapes, tmp_path, to, given):
    convert(shapes, data := tmp_path / "data", to=to, split="val")
    folder = next(data.rglob("0000.jpg")).parent
    picture(folder / "new.jpg")
    shutil.copy(folder / "0000.jpg", folder / "copy.jpg")
    images = {"dataset": data, "images": folder, "files": list(folder.glob("*.jpg"))}[given]
    done = label(shapes_model, images, tmp_path / "out")
    assert (done.files, done.skipped) == (("new.jpg",), 13)


def test_images_that_another_dataset_labels_are_skipped(shapes_model, shapes, photos, tmp_path):
    assert label(shapes_model, photos, tmp_path / "out", labelled=shapes).files == ("0002.jpg",)


def test_an_export_without_images_skips_its_images_too(shapes_model, photos, tmp_path):
    voc_folder(
        tmp_path / "export",
        {"0000": [("disc", 1, 1, 9, 9)]},
        Image.open(photos / "0000.jpg").size,
        images=False,
    )
    done = label(shapes_model, photos, tmp_path / "out", labelled=tmp_path / "export")
    assert (done.skipped, "0000.jpg" in done.files) == (1, False)


@pytest.mark.parametrize("place", ["root/batch", "root", "."])
def test_labels_in_one_file_are_found_near_the_images(shapes_model, tmp_path, place):
    for seed, stem in enumerate("abcd"):
        picture(tmp_path / f"root/batch/{stem}.jpg", seed=seed)
    document = coco_document()
    for image in document["images"]:
        image["file_name"] = str((tmp_path / "root/batch" / image["file_name"]).relative_to(tmp_path / place))
    for name in ("labels.json", "backup.json"):
        write(tmp_path / place / name, json.dumps(document))
    assert label(shapes_model, tmp_path / "root", tmp_path / "out").files == ("d.jpg",)
    assert set(label(shapes_model, tmp_path / "root", tmp_path / "more", redo_empty=True).files) == {
        "c.jpg",
        "d.jpg",
    }


def test_a_limit_draws_from_all_the_images(shapes_model, photos, tmp_path):
    drawn = label(shapes_model, photos, tmp_path / "out", to="label-studio", limit=5).files
    assert drawn == label(shapes_model, photos, tmp_path / "again", limit=5).files
    assert list(drawn) != sorted(path.name for path in photos.iterdir())[:5]
    tasks = json.loads((tmp_path / "out/tasks.json").read_text())
    assert [task["data"]["image"][-4:] for task in tasks] == [".jpg"] * 5


def test_a_video_gives_its_distinct_frames(cli, shapes_model, shapes, tmp_path):
    scene = cv2.imread(str(shapes / "images/val/0000.jpg"))
    moved = cv2.rectangle(scene.copy(), (4, 4), (18, 18), (255, 255, 255), -1)
    writer = cv2.VideoWriter(
        str(video := tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, scene.shape[1::-1]
    )
    rng = np.random.default_rng(0)
    for frame in [scene] * 5 + [moved] * 5 + [scene[::-1]] * 5:
        writer.write(cv2.add(frame, rng.integers(0, 8, frame.shape, np.uint8)))
    writer.release()
    done = cli("label", shapes_model, video, "--out", tmp_path / "out", "--json").json
    assert sorted(done["files"]) == ["clip-000000.jpg", "clip-000005.jpg", "clip-000010.jpg"]
    assert done["dropped_frames"] == 12
    assert len(read_dataset(tmp_path / "out").image_paths) == 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "MODEL-LABELLED.md",
        "data.yaml",
        "images",
        "labels",
    ]
    assert len(label(shapes_model, video, tmp_path / "all", every=2, all_frames=True).files) == 8
    again = label(shapes_model, video, tmp_path / "again", all_frames=True, labelled=tmp_path / "out")
    assert (len(again.files), again.skipped) == (12, 3)


def test_a_damaged_image_does_not_stop_the_rest(cli, shapes_model, photos, tmp_path):
    write(photos / "bad.jpg", "no picture")
    done = cli("label", shapes_model, photos, "--out", tmp_path / "out")
    assert (done.code, len(read_dataset(tmp_path / "out"))) == (2, 12)
    assert "bad.jpg" in done.err


def test_bad_requests_write_nothing(shapes_model, shapes, photos, tmp_path):
    before = snapshot(tmp_path)
    for images, out, options, message in (
        (photos, photos / "out", {}, "inside"),
        (shapes / "images/val", photos, {}, "already exists"),
        (shapes, tmp_path / "out", {}, "nothing to label"),
        (photos, tmp_path / "out", {"to": "word"}, "unknown format"),
        (photos, tmp_path / "out", {"classes": "cat"}, "no class 'cat'"),
        ("rtsp://127.0.0.1/live", tmp_path / "out", {}, "Record"),
        ([], tmp_path / "out", {}, "no images"),
    ):
        with pytest.raises(AnchorkitError, match=message):
            label(shapes_model, images, out, **options)
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "out").exists()


def test_round_the_loop_on_real_photos(shared, published, tmp_path):
    """Train on a fifth, label the rest, correct those labels, merge, and train again."""
    truth = read_dataset(shared / "thermal", "train")
    fifth = np.arange(len(truth)) % 5 == 0
    planted.write(truth.select_images(fifth), tmp_path / "first")
    (tmp_path / "photos").mkdir()
    for path in truth.image_paths:
        shutil.copy(path, tmp_path / "photos")
    brief = {"size": 128, "device": "cpu"}
    first = anchorkit.train(tmp_path / "first", tmp_path / "run1", epochs=8, **brief)

    done = label(first, tmp_path / "photos", tmp_path / "labelled", to="labelme", labelled=tmp_path / "first")
    assert (done.skipped, len(done.files)) == (fifth.sum(), (~fifth).sum())
    planted.write(truth.select_images(~fifth), tmp_path / "corrected")
    merged = convert(
        [tmp_path / name for name in ("first", "labelled", "corrected")], tmp_path / "all", to="yolo"
    )
    assert (merged.splits, merged.replaced) == ({"train": len(truth)}, (~fifth).sum())
    assert_same(box_table(read_dataset(tmp_path / "all")), box_table(truth.cleaned()))

    second = anchorkit.train(tmp_path / "all", tmp_path / "run2", model=first, epochs=2, **brief)
    assert anchorkit.evaluate(second, shared / "thermal").map50 > 0.1
