"""Which image a label file belongs to."""

import json
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from anchorkit import AnchorkitError, read_dataset
from anchorkit.data.class_folders import read_class_folders
from tests.helpers import picture, voc_xml, write, yolo_folder

ROW = "0 0.5 0.5 0.2 0.4\n"
CAT = [("cat", 10, 5, 30, 45)]
USUAL, LARGE = (100, 50), (200, 200)


def labels_by_image(dataset):
    return {image.name: image.labels and image.labels.name for image in dataset.images}


def kinds(dataset):
    return [problem.kind for problem in dataset.problems]


def labelme(filename, size):
    shapes = [{"label": "cat", "points": [[10, 5], [30, 45]], "shape_type": "rectangle"}]
    return json.dumps(
        {"shapes": shapes, "imagePath": filename, "imageWidth": size[0], "imageHeight": size[1]}
    )


@pytest.mark.parametrize("suffix", [".xml", ".json"])
@pytest.mark.parametrize(
    ("images", "stated", "expected"),
    [
        pytest.param("p.jpg p.png", {"p": "p.png"}, {"p.png": "p", "p.jpg": None}, id="twins by name"),
        pytest.param("p.jpg p.png", {"p": "C:\\x\\P.JPG"}, {"p.jpg": "p", "p.png": None}, id="twins by path"),
        pytest.param("p.jpg *p.png", {"p": "old.jpg"}, {"p.jpg": "p", "p.png": None}, id="twins by size"),
        pytest.param(
            "p.jpg p.png", {"p": "p.png", "q": "p.jpg"}, {"p.png": "p", "p.jpg": "q"}, id="both twins"
        ),
        pytest.param(
            "p.jpg p.png", {"p.jpg": "", "p.png": ""}, {"p.jpg": "p.jpg", "p.png": "p.png"}, id="full"
        ),
        pytest.param("p.jpg", {"p": "p.png"}, {"p.jpg": "p"}, id="converted"),
        pytest.param("a.jpg b.jpg", {"a": "b.jpg"}, {"b.jpg": "a", "a.jpg": None}, id="names another"),
        pytest.param("a.jpg b.jpg", {"a": "b.jpg", "b": "a.jpg"}, {"b.jpg": "a", "a.jpg": "b"}, id="swapped"),
        pytest.param("a.jpg *b.jpg", {"a": "b.jpg"}, {"a.jpg": "a", "b.jpg": None}, id="size disagrees"),
        pytest.param(
            "a.jpg b.jpg", {"a": "b.jpg", "b": "b.jpg"}, {"a.jpg": "a", "b.jpg": "b"}, id="one name"
        ),
        pytest.param(
            "a.jpg b.jpg c.jpg",
            {"a": "c.jpg", "b": "c.jpg"},
            {"a.jpg": "a", "b.jpg": "b", "c.jpg": None},
            id="one name of an unlabelled image",
        ),
        pytest.param(
            "1.jpg 2.jpg 3.jpg",
            {"1": "2.jpg", "2": "1.jpg", "3": "7.jpg"},
            {"1.jpg": "1", "2.jpg": "2", "3.jpg": "3"},
            id="renumbered",
        ),
    ],
)
def test_what_is_stated_comes_before_the_stem_unless_stale(tmp_path, suffix, images, stated, expected):
    """An image marked with a star has another size than the labels state."""
    for name in images.split():
        picture(tmp_path / name.lstrip("*"), LARGE if "*" in name else USUAL)
    for stem, filename in stated.items():
        text = voc_xml(CAT, USUAL, filename) if suffix == ".xml" else labelme(filename, USUAL)
        write(tmp_path / f"{stem}{suffix}", text)
    found = labels_by_image(read_dataset(tmp_path))
    assert found == {name: stem and stem + suffix for name, stem in expected.items()}


def test_labelme_gives_the_way_to_one_of_two_namesakes(tmp_path):
    for folder in ("day", "night"):
        picture(tmp_path / "images" / folder / "a.jpg")
    write(tmp_path / "labels/a.json", labelme("..\\images\\night\\a.jpg", USUAL))
    dataset = read_dataset(tmp_path)
    assert [image.path.parent.name for image in dataset.images if image.labels] == ["night"]


@pytest.mark.parametrize("layout", ["folders", "--images", "list", "voc", "voc list"])
def test_labels_that_fit_two_images_are_an_error_in_both(tmp_path, layout):
    for name in ("a.jpg", "a.png", "b.jpg"):
        picture(tmp_path / "images" / name)
    for stem in "ab":
        if "voc" in layout:
            write(tmp_path / f"annotations/{stem}.xml", voc_xml(CAT, filename=""))
        else:
            write(tmp_path / f"labels/{stem}.txt", ROW)
    if "list" in layout:
        write(
            tmp_path / "train.txt", "a\nb" if "voc" in layout else "images/a.jpg\nimages/a.png\nimages/b.jpg"
        )
    options = {"images": tmp_path / "images"} if layout == "--images" else {}
    with pytest.raises(AnchorkitError, match=r"(?s)fits both a\.jpg and a\.png.*2 affected of 3"):
        read_dataset(tmp_path, **options)
    assert [image.name for image in read_dataset(tmp_path, skip_bad=True, **options).images] == ["b.jpg"]


def test_a_list_says_which_of_two_images_is_meant(tmp_path):
    picture(yolo_folder(tmp_path, {"a": ROW}) / "images/a.png", LARGE)
    assert read_dataset(write(tmp_path / "train.txt", "images/a.png")).sizes.tolist() == [[200, 200]]


def test_two_label_files_for_one_image_are_an_error(tmp_path):
    picture(tmp_path / "p.jpg")
    for stem in "xy":
        write(tmp_path / f"{stem}.xml", voc_xml(CAT, filename="p.jpg"))
    with pytest.raises(AnchorkitError, match=r"named by both x\.xml and y\.xml"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "stem", ["license_plate_1", "LICENSE", "readme", "train", "val", "classes", "labels"]
)
@pytest.mark.parametrize(("images", "labels"), [("images", "labels"), (".", "."), ("images", "annotations")])
@pytest.mark.parametrize("row", [ROW, "cat 0 0 0 40 15 60 35 0 0 0 0 0 0 0"], ids=["yolo", "kitti"])
def test_a_file_named_like_a_list_is_labels_if_an_image_has_its_stem(tmp_path, stem, images, labels, row):
    picture(tmp_path / images / f"{stem}.jpg")
    write(tmp_path / labels / f"{stem}.txt", row)
    write(tmp_path / labels / "README.dataset.txt", "Some words")
    write(tmp_path / "obj.names", "cat")
    dataset = read_dataset(tmp_path)
    assert (dataset.names, dataset.xyxy.round(3).tolist(), dataset.problems) == (
        ("cat",),
        [[40, 15, 60, 35]],
        (),
    )


@pytest.mark.parametrize(
    ("images", "labels", "given"),
    [
        ("images", "annotations", "annotations"),
        ("JPEGImages", "Annotations", "."),
        ("images/train", "annotations/train", "."),
        ("train/images", "train/annotations", "."),
    ],
)
def test_yolo_rows_in_annotations(tmp_path, images, labels, given):
    picture(tmp_path / images / "a.jpg")
    write(tmp_path / labels / "a.txt", ROW)
    write(tmp_path / "classes.txt", "cat")
    dataset = read_dataset(tmp_path / given)
    assert (dataset.names, labels_by_image(dataset)) == (("cat",), {"a.jpg": "a.txt"})


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("café.txt", ROW),
        ("café.xml", voc_xml(CAT, filename="")),
        ("other.xml", voc_xml(CAT, filename="café.jpg")),
        ("a.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\ncafé.jpg,100,50,cat,1,1,9,9"),
    ],
)
def test_accents_match_however_they_are_stored(tmp_path, file, text):
    image = picture(tmp_path / unicodedata.normalize("NFD", "café.jpg"))
    write(tmp_path / file, text)
    dataset = read_dataset(tmp_path)
    assert (dataset.image_paths, len(dataset.xyxy)) == ([image], 1)


def test_a_zip_whose_utf8_names_are_not_flagged(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        zipped.writestr("x.xml", voc_xml(CAT, filename="猫.jpg"))
        zipped.write(picture(tmp_path / "a.jpg"), "CAT.jpg")
    archive = write(
        tmp_path / "a.zip", (tmp_path / "a.zip").read_bytes().replace(b"CAT.jpg", "猫.jpg".encode())
    )
    assert labels_by_image(read_dataset(archive)) == {"猫.jpg": "x.xml"}


@pytest.mark.parametrize(("suffix", "text"), [("txt", ROW), ("xml", voc_xml(CAT, (0, 0), ""))])
def test_unreadable_pictures_are_counted_and_an_error_if_labelled(tmp_path, suffix, text):
    picture(tmp_path / "a.jpg")
    write(tmp_path / f"a.{suffix}", text)
    for name in ("a.HEIC", "b.jxl"):
        write(tmp_path / name, b"\0" * 20)
    dataset = read_dataset(tmp_path)
    assert labels_by_image(dataset) == {"a.jpg": f"a.{suffix}"}
    assert kinds(dataset).count("pictures of unreadable kinds (left out)") == 2
    write(tmp_path / f"b.{suffix}", text)
    with pytest.raises(AnchorkitError, match=r"b\.jxl: this is not a readable image"):
        read_dataset(tmp_path)


def test_unreadable_pictures_are_counted_in_class_folders(tmp_path, caplog):
    for name in ("cat/a.jpg", "dog/a.jpg"):
        picture(tmp_path / name)
    write(tmp_path / "cat/b.heic", b"\0")
    assert len(read_class_folders(tmp_path, skip_bad=False).train) == 2
    assert "Left out 1 picture that cannot be read" in caplog.text


def marked_photo(folder, orientation, stated=USUAL, box=CAT[0][1:]):
    """Save a photo with a white patch under `CAT`, and return where Pillow finds it when upright."""
    pixels = np.zeros((50, 100), np.uint8)
    pixels[5:45, 10:30] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(folder / f"{orientation}.png", exif=exif)
    write(folder / f"{orientation}.xml", voc_xml([("cat", *box)], stated, ""))
    with Image.open(folder / f"{orientation}.png") as image:
        return list(ImageOps.exif_transpose(image).getbbox())


def test_boxes_drawn_on_stored_pixels_turn_with_the_photo(tmp_path):
    expected = [marked_photo(tmp_path, orientation) for orientation in range(1, 9)]
    assert read_dataset(tmp_path).xyxy.tolist() == expected


def test_boxes_stay_unless_a_stated_size_proves_otherwise(tmp_path):
    marked_photo(tmp_path, 3)
    marked_photo(tmp_path, 6, stated=(50, 100))
    marked_photo(tmp_path, 7, box=(10, 60, 30, 90))  # which fits only the upright picture
    turned = marked_photo(tmp_path, 8)
    assert read_dataset(tmp_path).xyxy.tolist() == [
        [10, 5, 30, 45],
        [10, 5, 30, 45],
        [10, 60, 30, 90],
        turned,
    ]
