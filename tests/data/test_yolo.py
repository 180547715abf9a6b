import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anchorkit import AnchorkitError, read_dataset
from tests.helpers import picture, write, yolo_folder

ROW = "1 0.5 0.5 0.2 0.4\n"
BOX = [40, 15, 60, 35]


def kinds(dataset):
    return [problem.kind for problem in dataset.problems]


@pytest.mark.parametrize(
    "text",
    [
        ROW,
        "1,0.5,0.5,0.2,0.4",
        "1, 0.5, 0.5, 0.2, 0.4",
        "1 0,5 0,5 0,2 0,4",
        "1;0,5;0,5;0,2;0,4",
        '1,"0,5","0,5","0,2","0,4"',
        "1\t0.5\t0.5\t0.2\t0.4\t\r\n",
        "\ufeff\r\r1  .5 5e-1 0.2 0.4\r\r",
        "1.0 0.5 0.5 0.2 0.4 # a dog",
        "Labels for 2024\n\nclass,x,y,w,h\n,,,,\n1,0.5,0.5,0.2,0.4\n",
        "1 0.4 0.3 0.6 0.5 0.5 0.7",
    ],
)
def test_rows_as_people_save_them(tmp_path, text):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": text}))
    assert dataset.xyxy.tolist() == [pytest.approx(BOX)]
    assert (dataset.class_ids.tolist(), dataset.names, dataset.problems) == ([1], ("cat", "dog"), ())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 320 240 50 80", "look like pixels"),
        ("0 0.5 0.5 -0.1 0.2", "negative"),
        ("2 0.5 0.5 0.1 0.2", "out of range"),
        ("-1 0.5 0.5 0.1 0.2", "out of range"),
        ("0.5 0.5 0.5 0.1 0.2", "out of range"),
        ("0 0.5 0.5 0.1", "has 4 values"),
        ("0 0.5 0.5 0.1 0.2 0.9", "has 6 values"),
        ("0 0.5 nan 0.1 0.2", "not a number"),
        ("cat 0.5 0.5 0.1 0.2", "not a number"),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_a_bad_row_is_named_or_its_whole_image_is_skipped(tmp_path, row, cause, first):
    yolo_folder(tmp_path, {"a": f"{row}\n{ROW}" if first else ROW + row, "b": ROW})
    with pytest.raises(AnchorkitError, match=rf"a\.txt:{2 - first}: .*{cause}"):
        read_dataset(tmp_path)
    kept = read_dataset(tmp_path, skip_bad=True)
    assert ([image.name for image in kept.images], kept.image_ids.tolist()) == (["b.jpg"], [0])


def test_a_file_of_words_is_not_background(tmp_path):
    with pytest.raises(AnchorkitError, match=r"a\.txt:1"):
        read_dataset(yolo_folder(tmp_path, {"a": "to do", "b": ROW}))


def test_faults_that_can_be_mended_are_counted_and_kept_as_written(tmp_path):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": ROW + ROW + "0 0.5 0.5 0.4 1.0004\n0 0.5 0.5 0 0.1"}))
    assert [(problem.kind, problem.line) for problem in dataset.problems] == [
        ("boxes without area (left out)", 4),
        ("duplicate boxes (left out)", 2),
        ("boxes over the edge (clipped)", 3),
    ]
    assert len(dataset.xyxy) == 4
    assert dataset.cleaned().xyxy == pytest.approx(np.array([BOX, [30, 0, 70, 50]]))


def test_unlabelled_images_are_background_and_stray_labels_are_reported(tmp_path):
    write(yolo_folder(tmp_path, {"a": ROW, "b": None, "c": ""}) / "labels" / "gone.txt", ROW)
    dataset = read_dataset(tmp_path)
    assert (len(dataset), len(dataset.xyxy)) == (3, 1)
    assert sorted(kinds(dataset)) == ["images without labels (background)", "labels without an image"]


def test_no_labelled_image_is_an_error(tmp_path):
    write(yolo_folder(tmp_path, {"a": None}) / "labels" / "other.txt", ROW)
    with pytest.raises(AnchorkitError, match="none of the 1 images has labels"):
        read_dataset(tmp_path)


def test_boxes_are_on_the_upright_image(tmp_path):
    picture(yolo_folder(tmp_path, {"a": ROW}) / "images" / "a.jpg", (50, 100), orientation=6)
    dataset = read_dataset(tmp_path)
    assert dataset.xyxy[0] == pytest.approx(BOX)
    assert kinds(dataset) == ["images turned upright by EXIF"]


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("{}/images", "{}/labels"),
        ("images/{}", "labels/{}"),
        ("Images/{}", "LABELS/{}"),
        ("{}", "{}"),
        ("images/{}2017/données", "labels/{}2017/données"),
    ],
)
def test_layouts_with_splits(tmp_path, images, labels):
    for split, stem in (("train", "猫 1"), ("valid", "b.c")):
        picture(tmp_path / images.format(split) / f"{stem}.JPG")
        write(tmp_path / labels.format(split) / f"{stem}.txt", ROW)
    write(tmp_path / "obj.names", "cat\r\n\r\ndog\r\n\r\n")

    def names(**options):
        dataset = read_dataset(tmp_path, **options)
        assert (dataset.names, len(dataset.xyxy)) == (("cat", "dog"), len(dataset))
        return [image.name for image in dataset.images]

    assert names() == ["猫 1.JPG"]
    assert names(purpose="val") == names(split="Valid") == names(split="val") == ["b.c.JPG"]
    assert len(names(split="all")) == len(names(split="trainval")) == 2
    assert read_dataset(tmp_path / images.format("valid").removesuffix("/données")).names == ("cat", "dog")
    with pytest.raises(AnchorkitError, match=r"(?s)no 'test' split.*train, val or all"):
        names(split="test")


@pytest.mark.parametrize(
    "settings",
    [
        "train: one/images\nval: two/images\nnames: [no, 1]",
        "path: /gone\ntrain: ../one/images\nval: ../two/images\ntest:\nnames:\n  1: 1\n  0: no\nnc: 2",
        "TRAIN: C:\\Users\\user\\one\\images\r\nValid: [/home/user/two/images]\r\nNames: [no, 1]",
        "train: list.txt\nval: two\nnames: [no, 1]",
    ],
)
def test_data_yaml(tmp_path, settings):
    root = tmp_path / "set"
    yolo_folder(root / "one", {"a": ROW}, names=None)
    yolo_folder(root / "two", {"b": ROW}, names=None)
    write(root / "list.txt", "images\r\nD:\\old\\one\\images\\a.jpg  \r\n")
    for path in (write(root / "data.yaml", settings), root):
        both = read_dataset(path), read_dataset(path, "val")
        assert [(d.images[0].name, len(d), len(d.xyxy)) for d in both] == [("a.jpg", 1, 1), ("b.jpg", 1, 1)]
        assert both[0].names == ("no", "1")


def test_a_missing_split_is_never_replaced_by_another(tmp_path):
    yolo_folder(tmp_path, {"a": ROW})
    write(tmp_path / "data.yaml", "train: images\nval: /gone/valid/images\nnames: [cat, dog]")
    with pytest.raises(AnchorkitError, match="split 'val' has no images"):
        read_dataset(tmp_path, purpose="val")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("train: images\nnames: [a, b]\nnc: 3", "nc is 3, but there are 2"),
        ("train: gone\nnames: [a]", "'gone' is not found"),
        ("train: images\nnames: [a, b", r"data\.yaml:2: broken YAML"),
        ("train: images\nnames: {0: a, 2: b}", "names is not a list"),
        ("names: !!python/name:os.getcwd", r"data\.yaml:1: YAML with tags"),
        ("a: &a [x]\nb: [" + "*a, " * 200 + "]", "aliases"),
        ("[" * 5000, "levels"),
        ("just words", "does not describe a dataset"),
    ],
)
def test_bad_data_yaml(tmp_path, settings, cause):
    write(yolo_folder(tmp_path, {"a": ROW}) / "data.yaml", settings)
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(tmp_path)


def test_unnamed_classes_are_numbered_alike_in_every_split(tmp_path):
    yolo_folder(tmp_path / "train", {"a": ROW}, names=None)
    yolo_folder(tmp_path / "val", {"b": "3" + ROW[1:]}, names=None)
    assert read_dataset(tmp_path).names == ("0", "1", "2", "3")


def test_images_may_be_elsewhere(tmp_path):
    write(tmp_path / "boxes" / "a.txt", ROW)
    picture(tmp_path / "photos" / "a.png")
    assert read_dataset(tmp_path / "boxes", images=tmp_path / "photos").xyxy[0] == pytest.approx(BOX)
    with pytest.raises(AnchorkitError, match="--images"):
        read_dataset(tmp_path / "boxes")


def test_the_current_folder_can_be_the_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(yolo_folder(tmp_path, {"a": ROW}) / "images")
    assert read_dataset(".").xyxy[0] == pytest.approx(BOX)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.text('01.,; \t\n"-ex#\x00é'))
def test_any_text_gives_sound_boxes_or_our_own_error(tmp_path, text):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": text, "b": ROW}), skip_bad=True).cleaned()
    assert (dataset.xyxy[:, 2:] > dataset.xyxy[:, :2]).all()
    assert ((dataset.xyxy >= 0) & (dataset.xyxy <= [100, 50, 100, 50])).all()


def test_aquarium(shared):
    both = read_dataset(shared / "aquarium"), read_dataset(shared / "aquarium" / "data.yaml", "valid")
    assert [(len(d), len(d.xyxy), len(d.names)) for d in both] == [(448, 3324, 7), (127, 909, 7)]
