import shutil

import pytest

from anchorkit import AnchorkitError, convert, read_dataset
from anchorkit.data.copies import copy_groups
from anchorkit.data.reading import settle_unlabelled, warn_of_leak
from anchorkit.data.validation import find_validation
from anchorkit.data.writers import WRITERS
from anchorkit.workflows.check import check_labels
from tests.helpers import picture, write, yolo_folder

ROW = "0 0.5 0.5 0.2 0.4\n"


def partly_labelled(folder, unlabelled):
    """Ten images, of which the first has an empty label file and the last few have none."""
    texts = ["", *[ROW] * (9 - unlabelled), *[None] * unlabelled]
    return yolo_folder(folder, dict(zip("abcdefghij", texts, strict=True)))


def test_over_a_fifth_without_labels_needs_a_choice(tmp_path):
    assert len(settle_unlabelled(read_dataset(partly_labelled(tmp_path / "few", 2)), None)) == 10
    dataset = read_dataset(partly_labelled(tmp_path / "many", 3))
    assert dataset.unlabelled.tolist() == [False] * 7 + [True] * 3
    with pytest.raises(AnchorkitError, match=r"(?s)3 of the 10.*--unlabelled skip.*--unlabelled background"):
        settle_unlabelled(dataset, None)
    assert [len(settle_unlabelled(dataset, choice)) for choice in ("skip", "background")] == [7, 10]


def test_a_datasets_files(tmp_path):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": ROW, "b": None}))
    assert set(dataset.files) == {
        tmp_path / name for name in ("", "images/a.jpg", "images/b.jpg", "labels/a.txt")
    }


@pytest.mark.parametrize("to", ["yolo", "darknet", "voc"])
def test_images_stay_unlabelled_when_converted(tmp_path, to):
    convert(partly_labelled(tmp_path / "in", 3), tmp_path / "out", to=to)
    assert read_dataset(tmp_path / "out").unlabelled.tolist() == [False] * 7 + [True] * 3


def test_coco_cannot_hold_unlabelled_images(tmp_path):
    with pytest.raises(AnchorkitError, match="--unlabelled"):
        convert(partly_labelled(tmp_path / "many", 3), tmp_path / "out", to="coco")
    assert (
        "2 became background"
        in convert(partly_labelled(tmp_path / "few", 2), tmp_path / "out", to="coco").lost[0]
    )


@pytest.mark.parametrize("to", WRITERS)
@pytest.mark.parametrize(("choice", "images"), [("skip", 7), ("background", 10)])
def test_a_choice_settles_unlabelled_images_for_good(tmp_path, to, choice, images):
    convert(partly_labelled(tmp_path / "in", 3), tmp_path / "out", to=to, unlabelled=choice)
    assert read_dataset(tmp_path / "out").unlabelled.tolist() == [False] * images


def test_files_that_differ_in_one_byte_are_no_copies(tmp_path):
    paths = [
        write(tmp_path / name, start + b"\0" * 20_000)
        for name, start in zip("abc", (b"1", b"2", b"1"), strict=True)
    ]
    assert copy_groups([*paths, tmp_path / "gone"]) == [[paths[0], paths[2]]]


@pytest.mark.parametrize("seed", range(3))
def test_copies_are_listed_and_stay_in_one_split(tmp_path, seed):
    source = yolo_folder(tmp_path / "in", {f"{number:02}": ROW for number in range(20)})
    for number in range(10):
        shutil.copy(source / f"images/{number:02}.jpg", source / f"images/{number + 10}.jpg")
    assert [problem.file.stem for problem in check_labels(source).problems] == list(map(str, range(10, 20)))
    done = convert(source, tmp_path / "out", to="yolo", val_share=0.2, test_share=0.1, seed=seed)
    assert done.splits == {"train": 14, "val": 4, "test": 2}
    contents = [
        {path.read_bytes() for path in (tmp_path / "out/images" / name).iterdir()} for name in done.splits
    ]
    assert list(map(len, contents)) == [7, 2, 1]


def leaking(folder, val_seeds):
    for split, seeds in (("train", range(4)), ("val", val_seeds)):
        for seed in seeds:
            picture(folder / f"images/{split}/{split}{seed}.jpg", seed=seed)
            write(folder / f"labels/{split}/{split}{seed}.txt", ROW)
    return folder


def test_validation_goes_on_without_a_few_shared_images(tmp_path):
    validation = find_validation(read_dataset(leaking(tmp_path / "few", [3, 4, 5])), None, False)
    assert [image.name for image in validation.images] == ["val4.jpg", "val5.jpg"]
    assert find_validation(read_dataset(leaking(tmp_path / "most", [2, 3, 4])), None, False) is None


@pytest.mark.parametrize("to", ["yolo", "voc", "coco"])
@pytest.mark.parametrize(("seeds", "leaks"), [([3, 4], True), ([4, 5], False)])
def test_a_leak_is_told(tmp_path, caplog, to, seeds, leaks):
    convert(leaking(tmp_path / "in", seeds), tmp_path / "out", to=to)
    warn_of_leak(read_dataset(tmp_path / "out", "val"))
    assert ("1 of the 2 images in 'val' are also in 'train'" in caplog.text) == leaks
