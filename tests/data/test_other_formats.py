import gc
import json
import shutil
import zipfile
from contextlib import nullcontext

import numpy as np
import pytest

from anchorkit import AnchorkitError, check_labels, read_dataset
from anchorkit.progress import shown_by
from tests.helpers import coco_document, csv_dataset, picture, voc_xml, write

CAT_XML = voc_xml([("cat", 10, 5, 30, 45)])
KITTI = "cat 0 0 -1.5 10 5 30 45 1 1 1 0 0 9 -1.5"
OPEN_IMAGES = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n"
BARE = {"y": 10, "width": 20, "height": 80, "rectanglelabels": ["cat"], "original_width": 100}


def cvat(*shapes):
    image = f'<image name="a b.jpg" width="100" height="50">{"".join(shapes)}</image>'
    return f"<annotations><meta><task><labels/></task></meta>\n{image}</annotations>"


def labelme(kind, *points):
    return json.dumps(
        {"shapes": [{"label": "cat", "shape_type": kind, "points": points}], "imageData": "AAAA"}
    )


def label_studio(*annotations, **value):
    result = {"from_name": "x", "type": "rectanglelabels", "original_width": 100, "original_height": 50}
    results = [{**result, "value": {"rectanglelabels": ["cat"], **value}}]
    data = {"image": "/data/local-files/?d=a%20b.jpg"}
    return json.dumps(
        [{"data": data, "annotations": [*annotations, {"result": results, "updated_at": "2024"}]}]
    )


# Each is a cat at (10, 5, 30, 45) in "a b.jpg", which is 100×50.
FILES = [
    (
        "x.xml",
        cvat('<box label="cat" xtl="10" ytl="5" xbr="30" ybr="45"/><points label="cat" points="1,1"/>'),
    ),
    ("x.xml", cvat('<box label="cat" xtl="0" ytl="15" xbr="40" ybr="35" rotation="90"/>')),
    ("x.xml", cvat('<polygon label="cat" points="10,5;30,20;15,45"/>')),
    ("x.xml", cvat('<ellipse label="cat" cx="20" cy="25" rx="20" ry="10" rotation="270"/>')),
    ("x.xml", cvat('<mask label="cat" left="10" top="5" width="20" height="40" rle="1"/>')),
    ("a b.json", labelme("rectangle", [30, 5], [10, 45])),
    ("a b.json", labelme("Polygon ", [10, 5], [30, 20], [15, 45])),
    ("x.json", label_studio({"result": [], "updated_at": "2023"}, x=10, y=10, width=20, height=80)),
    ("x.json", label_studio(x=30, y=10, width=40, height=40, rotation=90)),
    (
        "x.json",
        json.dumps(
            [
                {
                    "image": "a b.jpg",
                    "annotations": [
                        {"label": "cat", "coordinates": {"x": 20, "y": 25, "width": 20, "height": 40}}
                    ],
                }
            ]
        ),
    ),
    ("x.csv", OPEN_IMAGES + "a b,/m/01yrx,0.1,0.3,0.1,0.9,0"),
    ("x.csv", OPEN_IMAGES + 'a b.jpg,cat,"0,100","0,3",0.1,0.9,'),
    ("a b.txt", f"{KITTI}\r\n\r\n{KITTI.replace('cat', 'DontCare')}"),
    ("x.txt", "Labels\nC:\\old\\a b.jpg 10,5,30,45,0\r\n"),
    (
        "x.json",  # JSON-MIN, by two people
        json.dumps(
            [
                {"id": 1, "image": "a b.jpg", "updated_at": year, "box": [{**BARE, "x": x}]}
                for year, x in (("2024", 10), ("2023", 12))
            ]
        ),
    ),
]
FILES.append(("a b.json", FILES[9][1]))  # CreateML, a file an image


def dataset_with(folder, name, text):
    picture(folder / "a b.jpg")
    write(folder / "classes.txt", "cat")
    write(folder / "class-descriptions.csv", "/m/01yrx,cat")
    return write(folder / name, text)


@pytest.mark.parametrize(("name", "text"), FILES, ids=range(len(FILES)))
@pytest.mark.parametrize("given", ["file", "folder", "zip"])
def test_every_format_gives_the_same_box(tmp_path, name, text, given):
    file = dataset_with(tmp_path / "set", name, text)
    paths = {
        "file": file,
        "folder": file.parent,
        "zip": shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set"),
    }
    dataset = read_dataset(paths[given])
    assert (dataset.names, [image.path.name for image in dataset.images]) == (("cat",), ["a b.jpg"])
    assert dataset.xyxy == pytest.approx(np.array([[10, 5, 30, 45]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("name", "text"), [*FILES, ("a b.txt", "0 .2 .5 .2 .8")], ids=range(len(FILES) + 1))
def test_a_byte_order_mark_gives_the_encoding(tmp_path, name, text, encoding):
    dataset_with(tmp_path, name, f"\ufeff{text}".encode(encoding))
    write(tmp_path / "classes.txt", "\ufeffcat".encode(encoding))
    dataset = read_dataset(tmp_path)
    assert (dataset.names, dataset.xyxy.round(6).tolist()) == (("cat",), [[10, 5, 30, 45]])


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": FILES[9][1].replace("a b", "a"), "b.json": FILES[9][1].replace("a b", "b")},
        {"a.json": FILES[5][1], "b.json": FILES[5][1], "settings.json": "{}"},
        {"a.xml": CAT_XML, "b.xml": CAT_XML, "project.xml": "<project/>"},
        {f"default/label_2/{stem}.txt": KITTI for stem in "ab"},
        {
            f"notes/{s}.json": json.dumps({**json.loads(FILES[5][1]), "imagePath": f"..\\{s}.jpg"})
            for s in "ab"
        },
    ],
    ids=["labelImg", "stray JSON", "stray XML", "CVAT's KITTI", "LabelMe's own folder"],
)
def test_a_file_an_image(tmp_path, files):
    for name, text in files.items():
        write(tmp_path / name, text)
    for stem in "ab":
        picture(tmp_path / ("default/image_2" if "default" in name else "") / f"{stem}.jpg")
    dataset = read_dataset(tmp_path / "notes" if "notes" in name else tmp_path)
    assert [image.path.name for image in dataset.images] == ["a.jpg", "b.jpg"]
    assert dataset.xyxy.tolist() == [[10, 5, 30, 45]] * 2


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "x.xml",
            cvat('<box label="cat" xtl="ten" ytl="5" xbr="30" ybr="45"/>'),
            r"x\.xml:2: <box>: xtl is not",
        ),
        ("x.xml", cvat('<box label="cat" xtl="40" ytl="5" xbr="30" ybr="45"/>'), "negative side"),
        ("x.xml", "<annotations><track/></annotations>", "video tracks"),
        ("a b.json", labelme("rectangle", [30, 5]), "shape 1: it needs"),
        ("a b.json", labelme("box", [1, 1], [9, 9]), "'box', is unknown"),
        ("x.json", label_studio(x=10, y=10, width=20), "is incomplete"),
        ("x.csv", OPEN_IMAGES + "a b,cat,10,30,5,45,0", r"x\.csv:2: the corners look like pixels"),
        ("a b.txt", f"{KITTI}\ncat 0 0 1", r"b\.txt:2: cannot read"),
        ("x.txt", "a b.jpg 10,5,30,45,0 1,1,9,9,1", r"x\.txt:1: cannot use the box '1,1,9,9,1'"),
        ("x.data", "classes = 2\nnames = classes.txt\ntrain = classes.txt", r"x\.data:1: classes is 2, but"),
        ("x.data", "train = gone.txt", r"x\.data:1: train: 'gone.txt' is not found"),
    ],
    ids=range(11),
)
def test_faults_are_named(tmp_path, name, text, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(dataset_with(tmp_path, name, text))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a b.txt": "0 .2 .5 .2 .8", "b.txt": "0 .2 .5 .2 .8", "b.xml": voc_xml([("old", 1, 1, 9, 9)])}, 2),
        (
            {
                "a b.txt": "0 .2 .5 .2 .8",
                "data.yaml": "train: .\nnames: [cat]",
                "b.xml": voc_xml([("old", 1, 1, 9, 9)]),
            },
            1,
        ),
        ({"a b.txt": "0 .2 .5 .2 .8", "project.xml": "<project/>"}, 1),
        (
            {
                "a b.txt": "0 .2 .5 .2 .8",
                "x.json": json.dumps(coco_document()),
                "y.json": json.dumps(coco_document()),
            },
            1,
        ),
        ({"a b.json": FILES[5][1], "notes.txt": "to do", "requirements.txt": ""}, 1),
        (
            {
                **{f"{i}.txt": "" for i in range(20)},
                **{f"{i}.jpg": None for i in range(20)},
                "a b.txt": KITTI,
            },
            1,
        ),
    ],
    ids=range(6),
)
def test_leftovers_do_not_take_a_dataset_over(tmp_path, files, expected):
    for name, text in {"a b.jpg": None, "b.jpg": None, "classes.txt": "cat", **files}.items():
        picture(tmp_path / name) if text is None else write(tmp_path / name, text)
    dataset = read_dataset(tmp_path)
    assert (dataset.names, dataset.xyxy.round(6).tolist()) == (("cat",), [[10, 5, 30, 45]] * expected)


def test_a_cvat_projects_subsets_are_splits(tmp_path):
    box = '<box label="cat" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    images = "".join(f'<image name="a.jpg" subset="{name}">{box}</image>' for name in ("Train", "Validation"))
    write(tmp_path / "annotations.xml", f"<annotations>{images}</annotations>")
    paths = [picture(tmp_path / "images" / name / "a.jpg") for name in ("Train", "Validation")]
    assert [image.path for split in (None, "val") for image in read_dataset(tmp_path, split).images] == paths


def test_kittis_lists_divide_its_training_folder(tmp_path):
    for stem, split in (("a", "train"), ("b", "val")):
        picture(tmp_path / f"training/image_2/{stem}.png")
        write(tmp_path / f"training/label_2/{stem}.txt", KITTI)
        write(tmp_path / f"ImageSets/{split}.txt", stem)
    assert [image.name for image in read_dataset(tmp_path).images] == ["a.png"]


def test_an_open_images_group_is_a_crowd(tmp_path):
    text = OPEN_IMAGES + "a b,cat,0.1,0.3,0.1,0.9,1.0\na b,cat,0.1,0.5,0.1,0.9,-1"
    assert read_dataset(dataset_with(tmp_path, "x.csv", text)).crowd.tolist() == [True, False]


def test_a_zips_folder_lasts_as_long_as_its_dataset(tmp_path):
    dataset_with(tmp_path / "set", *FILES[0])
    dataset = read_dataset(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
    image = dataset.images[0].path
    assert image.exists()
    del dataset
    gc.collect()
    assert not image.parent.exists()


@pytest.mark.parametrize("name", ["../out.txt", "/out.txt", "a\\..\\..\\out.txt", "C:\\out.txt"])
def test_a_zip_cannot_write_outside(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(AnchorkitError, match="leads outside"):
        read_dataset(tmp_path / "a.zip")


def test_a_zip_that_explodes_or_is_broken(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", bytes(300 * 2**20))
    with pytest.raises(AnchorkitError, match="over the limits"):
        read_dataset(tmp_path / "a.zip")
    with pytest.raises(AnchorkitError, match="cannot be unpacked"):
        read_dataset(write(tmp_path / "b.zip", "not a zip"))


def test_every_layout_of_voc100_has_the_same_boxes(shared):
    root, tables = shared / "formats" / "voc100", []
    for layout in sorted((root / "gts").iterdir()):
        data = read_dataset(layout, "all", images=root / "images")
        rows = zip(data.image_ids, data.class_ids, data.xyxy.round().tolist(), strict=True)
        tables.append(
            sorted((data.images[image].path.name, data.names[name], box) for image, name, box in rows)
        )
    assert list(map(len, tables)) == [273] * 8
    assert all(table == tables[0] for table in tables)


@pytest.mark.parametrize(
    ("path", "images", "boxes"),
    [
        ("label-studio/data.json", 2, 4),  # of 6: two people drew the first image's two
        ("label-studio/data_obb.json", 3, 25),
        ("kitti", 5, 9),  # of 20 rows, 11 are DontCare
        ("keras-yolo3", 105, 123),
        ("keras-yolo3-coco", 100, 819),
        ("createml", 20, 27),
    ],
)
def test_real_samples(shared, path, images, boxes):
    found = check_labels(shared / "formats" / path)
    assert (found.images, found.boxes) == (images, boxes)


def test_labelmes_grouped_shapes_are_one_object(tmp_path):
    halves = [[10, 5], [30, 20]], [[12, 30], [20, 45]]
    shapes = [
        {"label": "cat", "points": points, "group_id": group} for group in (1, None) for points in halves
    ]
    dataset = read_dataset(dataset_with(tmp_path, "a b.json", json.dumps({"shapes": shapes})))
    assert dataset.xyxy.tolist() == [[10, 5, 30, 45], [10, 5, 30, 20], [12, 30, 20, 45]]


def test_keypoints_are_no_polygon_in_a_folder_below_data_yaml(tmp_path):
    picture(tmp_path / "images/train/a.jpg")
    write(tmp_path / "labels/train/a.txt", "0 .2 .5 .2 .8 .45 .45 1 .55 .55 1")
    write(tmp_path / "data.yaml", "train: images/train\nnames: [cat]\nkpt_shape: [2, 3]")
    assert read_dataset(tmp_path / "images/train").xyxy.round(6).tolist() == [[10, 5, 30, 45]]


def test_a_long_reading_shows_its_progress(tmp_path):
    shown = []
    with shown_by(lambda: nullcontext(lambda done, text: shown.append(done))):
        read_dataset(csv_dataset(tmp_path, [(5, 5)] * 1000))
    assert shown == [0, 0.5]
