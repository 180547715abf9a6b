import json
import shutil

from tests.helpers import picture, write, yolo_folder

ROW = "0 0.5 0.5 0.2 0.4\n"


def test_every_kind_of_problem_is_listed_and_no_file_changes(cli, open_page, tmp_path):
    data = tmp_path / "data"
    labels = {
        "a": ROW + ROW + "1 0.9 0.5 0.4 0.2\n0 0.5 0.5 0 0.1\n0 1.8 1.8 0.1 0.1",
        "b": "5" + ROW[1:],
        "c": None,
        "d": ROW,
        "e": ROW,
    }
    train = yolo_folder(data / "train", labels, names=None)
    write(train / "labels/gone.txt", ROW)
    write(train / "images/d.jpg", (train / "images/d.jpg").read_bytes()[:-200])
    picture(train / "images/e.jpg", orientation=6)
    shutil.copy(train / "images/a.jpg", yolo_folder(data / "val", {"z": ROW}, names=None) / "images/z.jpg")
    write(data / "classes.txt", "cat\n<script>alert(1)</script>")
    before = {path: path.read_bytes() for path in data.rglob("*.*")}

    done = cli("check", data, "--json", "--report", tmp_path / "check.html")
    found = json.loads(done.out)
    assert (done.code, found["images"], found["boxes"], list(found["classes"].values())) == (1, 6, 8, [7, 1])
    assert [
        (p["severity"][0], p["kind"].split(" (")[0], p["file"].rpartition("/")[2], p["line"])
        for p in found["problems"]
    ] == [
        ("e", "faulty labels", "b.txt", 1),
        ("e", "missing or unreadable images", "d.jpg", None),
        ("w", "boxes over the edge", "a.txt", 3),
        ("w", "boxes without area", "a.txt", 4),
        ("w", "boxes without area", "a.txt", 5),
        ("w", "classes missing from a split", "data", None),
        ("w", "duplicate boxes", "a.txt", 2),
        ("w", "images in two splits", "z.jpg", None),
        ("w", "images turned upright by EXIF", "e.jpg", None),
        ("w", "images without labels", "c.jpg", None),
        ("w", "labels without an image", "gone.txt", None),
    ]
    assert all(problem["remedy"] for problem in found["problems"])
    assert cli("check", data).out.endswith("6 images, 8 boxes, 2 classes: 2 errors, 9 warnings.\n")
    assert cli("check", data, "--split", "val").code == 0
    assert {path: path.read_bytes() for path in data.rglob("*.*")} == before

    page = open_page(tmp_path / "check.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.get_by_alt_text("The box").count() == 4
    assert page.locator("#classes td:first-child").all_inner_texts() == ["cat", "<script>alert(1)</script>"]


def test_bccds_two_empty_boxes(cli, shared):
    found = cli("check", shared / "bccd", "--json").json
    assert (found["images"], found["boxes"]) == (364, 4888)
    assert [p["file"][-20:] for p in found["problems"] if "area" in p["kind"]] == [
        "BloodImage_00338.xml",
        "BloodImage_00343.xml",
    ]
