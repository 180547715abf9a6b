import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from anchorkit import AnchorkitError, convert, read_dataset
from anchorkit.data.writers import WRITERS
from tests.helpers import box_table, coco_document, picture, voc_folder, write
from tests.references import coco

NAMES = ["no", "1", "sea lion", "猫", "a: b", "=1+1", "&lt;i&gt;"]
corners = st.tuples(st.integers(0, 40), st.integers(0, 20), st.integers(41, 100), st.integers(21, 50))
objects = st.lists(st.tuples(st.sampled_from(NAMES), corners), max_size=4, unique=True)


@settings(max_examples=30)
@given(st.lists(objects, max_size=3), st.permutations(list(WRITERS)))
def test_boxes_survive_a_trip_through_every_format(images, formats):
    rows = {f"é {i}.x": [(name, *box) for name, box in boxes] for i, boxes in enumerate(images)}
    with tempfile.TemporaryDirectory() as scratch:
        path = voc_folder(Path(scratch, "first"), {"a": [("cat", 1.25, 2, 3, 4)], **rows})
        expected = box_table(read_dataset(path))
        for name in formats:
            assert convert(path, Path(scratch, name), to=name).splits == {"train": len(images) + 1}
            path = Path(scratch, name)
            assert box_table(read_dataset(path)) == expected


def test_other_readers_agree(tmp_path):
    source = voc_folder(tmp_path / "voc", {"a": [("cat", 10, 5, 30, 45)]})
    for name in WRITERS:
        convert(source, tmp_path / "out" / name, to=name)
    out, expected = tmp_path / "out", [[pytest.approx((0, 10, 5, 30, 45))]]
    assert list(coco.voc_truths(out / "voc", "train", ["cat"]).values()) == expected
    assert list(coco.yolo_truths(out / "yolo/images/train", out / "yolo/labels/train").values()) == expected
    assert (out / "darknet/train.txt").read_text() == "obj/a.jpg\n"
    with contextlib.redirect_stdout(io.StringIO()):
        assert COCO(out / "coco/annotations/instances_train.json").loadAnns([1])[0]["bbox"] == [10, 5, 20, 40]


def test_what_cannot_be_held_is_said(cli, tmp_path):
    labels = write(tmp_path / "a.json", json.dumps(coco_document()))
    done = cli("convert", labels, "--to", "yolo", "--out", tmp_path / "yolo", "--json")
    assert done.json["boxes"] == 2
    assert "no crowd boxes: 1 left out" in done.err
    assert "cannot hold their sizes" in done.err
    convert(labels, tmp_path / "coco", to="coco")
    again = read_dataset(tmp_path / "coco")
    assert (again.category_ids, [image.id for image in again.images], again.crowd.sum()) == (
        (1, 3, 90),
        [4, 70, 71],
        1,
    )
    hard = voc_folder(tmp_path / "hard", {"a": [("cat", 1, 1, 9, 9, "<difficult>1</difficult>")]})
    assert "difficult" in convert(hard, tmp_path / "plain", to="darknet").lost[0]
    assert convert(hard, tmp_path / "voc", to="voc").lost == ()


def test_a_seeded_split(shapes, tmp_path):
    def validation(out, seed):
        done = convert(shapes, tmp_path / out, to="voc", val_share=0.2, test_share=0.1, seed=seed)
        assert done.splits == {"train": 42, "val": 12, "test": 6}
        return box_table(read_dataset(tmp_path / out, "val"))

    assert validation("a", 0) == validation("b", 0) != validation("c", 1)
    assert len(read_dataset(tmp_path / "a", "all").xyxy) == len(read_dataset(shapes, "all").xyxy)


@pytest.mark.parametrize("to", WRITERS)
def test_names_that_clash_or_escape_stay_apart_and_inside(tmp_path, to):
    names = ["x/a.jpg", "y/a.jpg", "y/A.png", "a-2.jpg", "classes.jpg", "../up.jpg"]
    rows = [f"{name},100,50,cat,1,1,{10 + i},10\n" for i, name in enumerate(names)]
    for name in names:
        picture(tmp_path / "in" / name)
    labels = write(tmp_path / "in/a.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    convert(labels, tmp_path / "out", to=to)
    again = read_dataset(tmp_path / "out")
    assert (len(again), np.sort(again.xyxy[:, 2]).round(3).tolist()) == (6, list(range(10, 16)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out", "up.jpg"]
    with pytest.raises(AnchorkitError, match="already exists"):
        convert(labels, tmp_path / "out", to=to)


@pytest.mark.parametrize("lists", [{"default": "a\nb"}, {"train": "a", "trainval": "a\nb"}])
@pytest.mark.parametrize("to", WRITERS)
def test_unusual_splits_lose_no_image(tmp_path, lists, to):
    source = voc_folder(tmp_path / "in", {stem: [("cat", 1, 1, 9, 9)] for stem in "ab"})
    for name, text in lists.items():
        write(source / f"ImageSets/Main/{name}.txt", text)
    convert(source, tmp_path / "out", to=to)
    assert [image.path.name for image in read_dataset(tmp_path / "out").images] == ["a.jpg", "b.jpg"]
