import re

import numpy as np
import pytest

from anchorkit import AnchorkitError, read_dataset
from anchorkit.data import require_images
from tests.helpers import picture, voc_folder, voc_xml, write

CAT, DOG = ("cat", 10, 5, 30, 45), ("dog", 1, 2, 3, 4)


def test_parts_are_not_objects_and_floats_are_read(tmp_path):
    part = voc_xml([("paw", 1, 1, 2, 2)]).splitlines()[3].replace("object", "part")
    rows = [("dog", 1.5, "2,5", " 30 ", 40, part), (*CAT, "<difficult>1</difficult>")]
    dataset = read_dataset(voc_folder(tmp_path, {"a": rows}))
    assert dataset.xyxy.tolist() == [[1.5, 2.5, 30, 40], [10, 5, 30, 45]]
    assert (dataset.names, dataset.class_ids.tolist()) == (("cat", "dog"), [1, 0])
    assert dataset.difficult.tolist() == [False, True]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r"</?\w+>", lambda tag: tag[0].upper(), text).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f'\n<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1"),
        lambda text: text.replace("<annotation>", '<annotation xmlns="urn:x"><!-- hi -->').encode(),
    ],
)
def test_xml_as_tools_save_it(tmp_path, change):
    dataset = read_dataset(write(tmp_path / "a.XML", change(voc_xml([("café", 1, 2, 3, 4)]))).parent)
    assert (dataset.names, dataset.xyxy.tolist(), dataset.sizes.tolist()) == (
        ("café",),
        [[1, 2, 3, 4]],
        [[100, 50]],
    )


@pytest.mark.parametrize("stated", [(0, 0), (640, 480), ("", "")])
def test_the_images_own_size_wins(tmp_path, stated):
    write(voc_folder(tmp_path, {"a": [CAT]}) / "Annotations" / "a.xml", voc_xml([CAT], stated))
    dataset = read_dataset(tmp_path)
    assert dataset.sizes.tolist() == [[100, 50]]
    assert "the image is 100x50" in str(dataset.problems[0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (voc_xml([CAT, ("cat", 1, 40, 9, 30)]), r"a\.xml:5: box \(1, 40, 9, 30\) has a negative side"),
        (voc_xml([("cat", "ten", 1, 9, 9)]), r"a\.xml:4: <xmin> is 'ten'"),
        (voc_xml([("cat", "inf", 1, 9, 9)]), r"a\.xml:4: <xmin> is 'inf'"),
        (voc_xml([("", 1, 1, 9, 9)]), r"a\.xml:4: <object> has no <name>"),
        (voc_xml([CAT]).replace("<ymax>45</ymax>", ""), r"a\.xml:4: <bndbox> has no <ymax>"),
        (voc_xml([CAT])[:-20], r"a\.xml:4: broken XML"),
        ("", "broken XML"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]>' + voc_xml([("&e;", 1, 1, 9, 9)]), "entities are refused"),
        ("<annotation>" + "<a>" * 999 + "</a>" * 999 + "</annotation>", "broken XML"),
    ],
)
def test_a_bad_file_is_named_or_skipped(tmp_path, text, cause):
    write(voc_folder(tmp_path, {"a": [], "b": [DOG]}) / "Annotations" / "a.xml", text)
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, skip_bad=True).xyxy.tolist() == [[1, 2, 3, 4]]


def test_split_lists_share_one_numbering_of_classes(tmp_path):
    root = voc_folder(tmp_path / "VOCdevkit" / "VOC2007", {"a": [DOG], "b": [CAT], "c.1": [CAT]})
    lists = {"train": "Images\r\n\r\nA \r\n", "val": "c.1\nJPEGImages\\b.jpg", "cat_train": "a -1"}
    for split, text in lists.items():
        write(root / "ImageSets" / "Main" / f"{split}.txt", text)
    training, validation = read_dataset(tmp_path), read_dataset(root, "val")
    assert (training.class_ids.tolist(), validation.class_ids.tolist()) == ([1], [0, 0])
    assert training.source.splits == ["train", "val"]


@pytest.mark.parametrize(
    ("labels", "images"), [("{}", "{}"), ("annotations/{}", "images/{}"), ("{}/Annotations", "{}/JPEGImages")]
)
def test_split_folders(tmp_path, labels, images):
    for split, row in (("train", CAT), ("valid", DOG)):
        write(tmp_path / labels.format(split) / "a.xml", voc_xml([row]))
        picture(tmp_path / images.format(split) / "a.jpg")
    validation = read_dataset(tmp_path, purpose="val")
    assert validation.xyxy.tolist() == [[1, 2, 3, 4]]
    assert validation.images[0].path == tmp_path / images.format("valid") / "a.jpg"


def test_an_image_is_found_by_its_stated_name(tmp_path):
    write(tmp_path / "label.xml", voc_xml([CAT], filename="C:\\old\\Photo.JPG"))
    picture(tmp_path / "photo.jpg")
    assert [image.name for image in read_dataset(tmp_path).images] == ["photo.jpg"]


def test_images_are_an_error_only_when_needed(tmp_path):
    voc_folder(tmp_path, {"a": [CAT], "b": [DOG], "c": [DOG]})
    (tmp_path / "JPEGImages" / "a.jpg").unlink()
    cut = tmp_path / "JPEGImages" / "c.jpg"
    cut.write_bytes(cut.read_bytes()[:-200])
    dataset = read_dataset(tmp_path)
    assert len(dataset) == 3
    with pytest.raises(
        AnchorkitError, match=r"(?s)a\.xml: image a\.jpg is missing.*c\.jpg: the image is truncated"
    ):
        require_images(dataset, skip_bad=False)
    assert [image.name for image in require_images(dataset, skip_bad=True).images] == ["b.jpg"]


def test_bccd(shared):
    counts = {split: len(read_dataset(shared / "bccd", split)) for split in (None, "val", "trainval", "test")}
    assert counts == {None: 205, "val": 87, "trainval": 292, "test": 72}
    whole = read_dataset(shared / "bccd", "all")
    assert dict(zip(whole.names, np.bincount(whole.class_ids), strict=True)) == {
        "Platelets": 361,
        "RBC": 4155,
        "WBC": 372,
    }
    assert [problem.file.stem for problem in whole.problems] == ["BloodImage_00338", "BloodImage_00343"]
