"""Which files end up in which split. Each layout is a list of paths, whose suffixes say what they hold."""

import pytest

from anchorkit import AnchorkitError, read_dataset
from tests.helpers import picture, voc_xml, write


def lay_out(root, paths, texts=None):
    for name in paths.split():
        if name.endswith(".jpg"):
            picture(root / name)
        else:
            write(
                root / name,
                voc_xml([("cat", 1, 1, 9, 9)], filename="") if name.endswith(".xml") else "0 .5 .5 .1 .1",
            )
    for name, text in (texts or {}).items():
        write(root / name, text)
    return root


def pairs(root, data=".", images=None):
    """Each split's images, as `image=labels`."""
    options = {"images": root / images} if images else {}
    splits = read_dataset(root / data, "all", **options).source.splits or ["all"]
    return {
        split: " ".join(
            "=".join(str(path.resolve().relative_to(root)) for path in (image.path, image.labels))
            for image in read_dataset(root / data, split, **options).images
        )
        for split in splits
    }


@pytest.mark.parametrize("x", ["xml", "txt"])
@pytest.mark.parametrize(
    ("expected", "images"),
    [
        ({"train": "pics/a.jpg=train/a.X", "val": "pics/b.jpg=val/b.X"}, "pics"),
        ({"train": "pics/train/a.jpg=train/a.X", "val": "pics/val/a.jpg=val/a.X"}, "pics"),
        ({"train": "pics/a.jpg=labels/train/a.X", "val": "pics/b.jpg=labels/val/b.X"}, "pics"),
        ({"all": "pics/a.jpg=labels/a.X pics/x/a.jpg=labels/x/a.X"}, "pics"),
        ({"all": "cat/a.jpg=cat/a.X dog/a.jpg=dog/a.X"}, None),
        ({"train": "images/a.jpg=labels/a.X", "test": "test/images/b.jpg=test/labels/b.X"}, None),
        ({"train": "images/train/a.jpg=labels/train/a.X", "dev": "images/dev/a.jpg=labels/dev/a.X"}, None),
    ],
)
def test_layouts_of_either_format(tmp_path, x, expected, images):
    expected = {split: files.replace(".X", f".{x}") for split, files in expected.items()}
    assert pairs(lay_out(tmp_path, " ".join(expected.values()).replace("=", " ")), images=images) == expected


def test_flat_xml_takes_the_splits_of_its_images(tmp_path):
    expected = {"train": "images/train/a.jpg=annotations/a.xml", "val": "images/val/b.jpg=annotations/b.xml"}
    assert pairs(lay_out(tmp_path, " ".join(expected.values()).replace("=", " "))) == expected


@pytest.mark.parametrize(
    ("lists", "data"),
    [("{}.txt", "."), ("ImageSets/Main/{}.txt", "Annotations"), ("ImageSets/Main/pets_{}.txt", ".")],
)
def test_voc_lists(tmp_path, lists, data):
    files = "Annotations/a.xml Annotations/b.xml JPEGImages/a.jpg JPEGImages/b.jpg"
    lay_out(tmp_path, files, {lists.format("train"): "a", lists.format("val"): "/old/JPEGImages/b.jpg"})
    assert pairs(tmp_path, data) == {
        "train": "JPEGImages/a.jpg=Annotations/a.xml",
        "val": "JPEGImages/b.jpg=Annotations/b.xml",
    }


def test_of_two_formats_the_one_with_splits_is_read(tmp_path):
    files = "Annotations/a.xml Annotations/b.xml images/a.jpg images/b.jpg labels/a.txt labels/b.txt"
    lay_out(
        tmp_path,
        files,
        {"data.yaml": "train: 1.lst\nval: 2.lst\nnames: [cat]", "1.lst": "a.jpg", "2.lst": "b.jpg"},
    )
    assert pairs(tmp_path) == {"train": "images/a.jpg=labels/a.txt", "val": "images/b.jpg=labels/b.txt"}


def test_darknets_lists(tmp_path):
    lists = {"data/train.txt": "data/obj/a.jpg", "data/test.txt": "data/obj/b.jpg"}
    lay_out(tmp_path, "data/obj/a.jpg data/obj/a.txt data/obj/b.jpg data/obj/b.txt", lists)
    assert pairs(tmp_path) == {
        "train": "data/obj/a.jpg=data/obj/a.txt",
        "test": "data/obj/b.jpg=data/obj/b.txt",
    }
    assert pairs(tmp_path, "data/test.txt") == {"all": "data/obj/b.jpg=data/obj/b.txt"}


def test_roboflows_parent_paths_mean_the_export_itself(tmp_path):
    files = "train/images/old.jpg train/labels/old.txt new/train/images/a.jpg new/train/labels/a.txt"
    lay_out(tmp_path, files, {"new/data.yaml": "train: ../train/images\nnames: [cat]"})
    assert pairs(tmp_path, "new") == {"train": "new/train/images/a.jpg=new/train/labels/a.txt"}


def test_a_missing_listed_image_is_not_replaced_by_a_namesake(tmp_path):
    lay_out(tmp_path, "a.jpg a.txt", {"train.txt": "a.jpg\nnight/a.jpg"})
    with pytest.raises(AnchorkitError, match=r"no image night/a\.jpg"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"classes.txt": "cat", "coco.names": "person"}, "name the classes differently"),
        ({"classes.txt": "cat\ncat"}, "two classes are named 'cat'"),
        ({"data.yaml": "train:\nval: .\nnames: [cat]"}, "split 'train' has no images"),
    ],
)
def test_ambiguity_is_named(tmp_path, texts, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(lay_out(tmp_path, "a.jpg a.txt", texts))


@pytest.mark.parametrize("text", ["0 café\n1 3 d", "0: café\n1: 3 d", "cafe\u0301\n3 d"])
def test_names_as_typed(tmp_path, text):
    assert read_dataset(lay_out(tmp_path, "a.jpg a.txt", {"classes.txt": text})).names == ("café", "3 d")
