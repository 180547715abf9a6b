import shutil

import pytest
from PIL import Image

from anchorkit import AnchorkitError, convert, read_dataset
from tests.helpers import box_table, picture, snapshot, voc_folder, voc_xml, write, yolo_folder

BOX = [10, 5, 30, 45]


def dataset(root, images):
    """`images` maps a path without a suffix to its picture's seed, and its classes or None for no labels."""
    for stem, (seed, names) in images.items():
        path = picture(root / f"{stem}.jpg", seed=seed)
        if names is not None:
            write(path.with_suffix(".xml"), voc_xml([(name, *BOX) for name in names], filename=path.name))
    return root


def classes(folder, split="all"):
    return [row[:2] for row in box_table(read_dataset(folder, split))]


def test_each_image_appears_once_with_its_last_labels_in_its_first_split(cli, tmp_path):
    old = {"train/a": (0, ["cat"]), "train/b": (1, ["cat"]), "train/c": (2, None), "val/d": (3, ["dog"])}
    new = {
        "renamed": (3, ["Cat"]),  # d again, with another class
        "a": (9, ["bird"]),  # another picture of the same name
        "b": (1, None),  # no labels, so the earlier ones stay
        "c": (2, ["dog"]),  # its first labels
    }
    sources = dataset(tmp_path / "old", old), dataset(tmp_path / "new", new)
    before = snapshot(tmp_path)
    done = cli("convert", *sources, "--to", "yolo", "--out", tmp_path / "out", "--json").json
    assert (done["splits"], done["replaced"]) == ({"train": 4, "val": 1}, 1)
    assert classes(tmp_path / "out", "val") == [("d.jpg", "cat")]
    expected = [("a-2.jpg", "bird"), ("a.jpg", "cat"), ("b.jpg", "cat"), ("c.jpg", "dog")]
    assert classes(tmp_path / "out", "train") == expected
    assert read_dataset(tmp_path / "out").names == ("cat", "dog", "bird")
    assert snapshot(tmp_path).items() >= before.items()


def test_an_emptied_image_loses_its_boxes(tmp_path):
    old = dataset(tmp_path / "old", {"a": (0, ["cat"]), "b": (1, ["cat"])})
    assert convert([old, dataset(tmp_path / "new", {"a": (0, [])})], tmp_path / "out", to="voc").replaced == 1
    assert classes(tmp_path / "out") == [("b.jpg", "cat")]


def test_a_picture_that_was_saved_again_is_the_same_but_one_with_a_new_object_is_not(tmp_path):
    old = dataset(tmp_path / "old", {"a": (0, ["cat"]), "b": (1, ["cat"])})
    new = dataset(tmp_path / "new", {"a": (0, ["dog"]), "b": (1, ["dog"])})
    Image.open(old / "a.jpg").save(new / "a.jpg", quality=60)
    changed = Image.open(old / "b.jpg")
    changed.paste((255, 255, 255), (40, 16, 48, 24))
    changed.save(new / "b.jpg")
    convert([old, new], tmp_path / "out", to="voc")
    assert classes(tmp_path / "out") == [("a.jpg", "dog"), ("b-2.jpg", "dog"), ("b.jpg", "cat")]
    assert (tmp_path / "out/JPEGImages/a.jpg").read_bytes() == (old / "a.jpg").read_bytes()


def test_corrections_without_images_find_theirs_by_name(tmp_path):
    old = dataset(tmp_path / "old", {"a": (0, ["cat"])})
    bare = voc_folder(tmp_path / "bare", {"a": [("dog", *BOX)]}, images=False)
    assert convert([old, bare], tmp_path / "out", to="yolo").lost == ()
    assert classes(tmp_path / "out") == [("a.jpg", "dog")]
    with pytest.raises(AnchorkitError, match="several images have its name"):
        convert([old, dataset(tmp_path / "other", {"a": (5, ["cat"])}), bare], tmp_path / "no", to="yolo")


def test_an_empty_copy_in_one_dataset_takes_no_boxes_away(tmp_path):
    old = dataset(tmp_path / "old", {"a": (0, ["cat"]), "b": (0, [])})
    done = convert([old, dataset(tmp_path / "new", {"c": (1, [])})], tmp_path / "out", to="voc")
    assert (done.replaced, classes(tmp_path / "out")) == (0, [("a.jpg", "cat")])


def test_splits_that_are_given_one_by_one_survive(tmp_path):
    data = dataset(tmp_path / "in", {"train/a": (0, ["cat"]), "valid/b": (1, ["cat"])})
    assert convert([data / "train", data / "valid"], tmp_path / "out", to="voc").splits == {
        "train": 1,
        "val": 1,
    }


def test_a_zip_merges_with_itself_to_itself(shapes, tmp_path):
    archive = shutil.make_archive(tmp_path / "shapes", "zip", shapes)
    done = convert([archive, shapes], tmp_path / "out", to="voc")
    assert (done.splits, done.replaced) == ({"train": 48, "val": 12}, 60)


def test_classes_are_renamed_joined_and_dropped(cli, tmp_path):
    source = dataset(tmp_path / "in", {"a": (0, ["car", "bus"]), "b": (1, ["a=b"]), "c": (2, ["x, y"])})
    words = ["--rename", "Car=vehicle", "--rename", "bus=vehicle", "--rename", "a=b=c", "--drop", "x, y"]
    assert cli("convert", source, "--to", "yolo", "--out", tmp_path / "out", *words).code == 0
    assert classes(tmp_path / "out") == [("a.jpg", "vehicle"), ("b.jpg", "c")]
    again = read_dataset(tmp_path / "out")
    assert (again.names, len(again), again.unlabelled.any()) == (("c", "vehicle"), 3, False)
    convert(source, tmp_path / "swapped", to="voc", rename={"car": "a=b", "a=b": "car"}, drop="bus")
    assert classes(tmp_path / "swapped")[:2] == [("a.jpg", "a=b"), ("b.jpg", "car")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": "cow=ox"}, "no class 'cow'"),
        ({"rename": "cat"}, "OLD=NEW"),
        ({"rename": "cat="}, "no new name"),
        ({"rename": "cat=a,dog=b"}, "once for each"),
        ({"rename": ["cat=a", "cat=b"]}, "two new names"),
        ({"rename": "cat=a", "drop": "cat"}, "both"),
        ({"drop": "cat,dog"}, "every class"),
    ],
)
def test_bad_edits_are_refused(tmp_path, options, message):
    with pytest.raises(AnchorkitError, match=message):
        convert(dataset(tmp_path / "in", {"a": (0, ["cat", "dog"])}), tmp_path / "out", to="yolo", **options)


def test_classes_without_names_must_be_named_to_meet_named_ones(tmp_path):
    named = dataset(tmp_path / "named", {"x": (7, ["cat", "dog"])})
    numbered = yolo_folder(tmp_path / "numbered", {"a": "1 0.5 0.5 0.2 0.2"}, names=None)
    with pytest.raises(AnchorkitError, match="no names"):
        convert([named, numbered], tmp_path / "out", to="yolo")
    convert([named, numbered], tmp_path / "out", to="yolo", rename="1=cat")
    assert read_dataset(tmp_path / "out").names == ("cat", "dog")
    assert classes(tmp_path / "out") == [("a.jpg", "cat"), ("x.jpg", "cat"), ("x.jpg", "dog")]
