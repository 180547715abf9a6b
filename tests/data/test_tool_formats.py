"""The exports of labelling tools and benchmarks, in their own layouts."""

import json
import math

import numpy as np
import pytest

from anchorkit import AnchorkitError, read_dataset
from tests.data.test_other_formats import OPEN_IMAGES, cvat, dataset_with, labelme
from tests.helpers import picture, voc_xml, write

CAT = [10, 5, 30, 45]
RECT = {"name": "rect", "x": 10, "y": 5, "width": 20, "height": 40}
PERCENT = {"x": 10, "y": 10, "width": 20, "height": 80, "rectanglelabels": ["cat"]}
VIA_HEADER = (
    "#filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
)
VOTT = '"image","xmin","ymin","xmax","ymax","label"\n"a b.jpg",10,5,30,45,"cat"\n'
DOTA = "20 5 30 25 20 45 10 25 cat 0\n"
POLYGON = (
    "<polygon>"
    + "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in [(10, 5), (30, 9), (15, 45)])
    + "</polygon>"
)


def via(*attributes, shape=RECT, old=False):
    regions = [
        {"shape_attributes": shape, "region_attributes": one} for one in attributes or [{"kind": "cat"}]
    ]
    return json.dumps(
        {"a b.jpg1": {"filename": "a b.jpg", "regions": dict(enumerate(regions)) if old else regions}}
    )


def ndjson(*images, **annotations):
    lines = [{"type": "dataset", "class_names": {"0": "cat"}}]
    common = {"type": "image", "file": "a b.jpg", "width": 100, "height": 50, "annotations": annotations}
    return "\n".join(
        map(json.dumps, lines + [{**common, **image} for image in images or [{"split": "train"}]])
    )


def objects(*contents):
    rows = "".join(f"<object><name>cat</name>{content}</object>\n" for content in contents)
    return f"<annotation><imagesize><nrows>50</nrows><ncols>100</ncols></imagesize>\n{rows}</annotation>"


def task(data, *results):
    common = {
        "from_name": "x",
        "to_name": "image",
        "type": "shape",
        "original_width": 100,
        "original_height": 50,
    }
    return {
        "data": data,
        "annotations": [{"result": [{**common, "value": PERCENT, **one} for one in results]}],
    }


def studio(value):
    return json.dumps([task({"image": "a b.jpg"}, {"value": value})])


def brush():
    """The cat as runs of RGBA values, each with a 16-bit length."""
    runs = [(5 * 100 + 10, 0), *[(20, 255), (80, 0)] * 39, (20, 255), (70 + 5 * 100, 0)]
    bits = f"{100 * 50 * 4:032b}{7:05b}{'1111' * 4}"
    bits += "".join(f"100{4 * pixels - 1:016b}{value:08b}" for pixels, value in runs)
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


# The format, the file, and texts that each give a cat at (10, 5, 30, 45) in "a b.jpg", which is 100×50.
SAMPLES = {
    "vott": ("vott", "x.csv", VOTT, VOTT.replace("a b", "a%20b").replace(",", ";")),
    "via": (
        "via",
        "x.json",
        via(),
        via(old=True),
        f'{{"_via_settings": {{}}, "_via_img_metadata": {via()}}}',
        via({"name": "Tom", "type": "cat", "image_quality": {"good": True}}),
        via({"name": "cat", "type": "unknown"}),
        via({"animal": {"cat": True, "dog": False}}),
        via(shape={"name": "polyline", "all_points_x": [10, 30, 15], "all_points_y": [5, 9, 45]}),
        via(shape={"name": "ellipse", "cx": 20, "cy": 25, "rx": 20, "ry": 10, "theta": math.pi / 2}),
    ),
    "via-csv": (
        "via",
        "x.csv",
        VIA_HEADER + 'a b.jpg,1,"{}",1,0,"' + json.dumps(RECT).replace('"', '""') + '","{""kind"":""cat""}"',
    ),
    "dota": ("dota", "a b.txt", f"imagesource:GoogleEarth\r\ngsd:null\r\n{DOTA}", DOTA.removesuffix(" 0\n")),
    "corners": ("corners", "a b.txt", "cat 10 5 30 45", "name x0 y0 x1 y1\ncat,10.0,5,30,45,0"),
    "wider-face": ("wider-face", "x.txt", "a b.jpg\n1\n10 5 20 40 0 0 0 0 0 0 cat\n"),
    "mot": ("mot", "gt.txt", "1,7,10,5,20,40,1,1,0.5\n"),
    "ndjson": (
        "ndjson",
        "x.ndjson",
        ndjson(boxes=[[0, 0.2, 0.5, 0.2, 0.8]]),
        ndjson(pose=[[0, 0.2, 0.5, 0.2, 0.8, 0.9, 0.9, 2]]),
        ndjson(segments=[[0, 0.1, 0.1, 0.3, 0.2, 0.2, 0.9]]),
        ndjson(obb=[[0, 0.2, 0.1, 0.3, 0.5, 0.2, 0.9, 0.1, 0.5]]),
    ),
    "voc-dialects": (
        "voc",
        "a b.xml",
        objects(f"<deleted>0</deleted>{POLYGON}", f"<deleted>1</deleted>{POLYGON.replace('30', '60')}"),
        objects("<segm><box><xmin>10</xmin><ymin>5</ymin><xmax>30</xmax><ymax>45</ymax></box></segm>"),
        objects(f"<robndbox><cx>20</cx><cy>25</cy><w>40</w><h>20</h><angle>{math.pi / 2}</angle></robndbox>"),
        voc_xml([("cat", 0, 15, 40, 35, "<attributes>a=b, rotation=90.0</attributes>")], filename="a b.jpg"),
        voc_xml(
            [
                (
                    "cat",
                    0,
                    15,
                    40,
                    35,
                    "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
                )
            ],
            filename="a b.jpg",
        ),
    ),
    "anylabeling": (
        "labelme",
        "a b.json",
        labelme("quadrilateral", [20, 5], [30, 25], [20, 45], [10, 25]),
        labelme("cuboid", [10, 9], [25, 9], [25, 45], [10, 45], [15, 5], [30, 5], [30, 41], [15, 41]),
    ),
    "label-studio-shapes": (
        "label-studio",
        "x.json",
        studio({"x": 20, "y": 50, "radiusX": 20, "radiusY": 20, "rotation": 90, "ellipselabels": ["cat"]}),
        studio({"format": "rle", "rle": brush(), "brushlabels": ["cat"]}),
        json.dumps([task({"image": ["/data/upload/1/abcd1234-a b.jpg"], "note": "x"}, {"item_index": 0})]),
    ),
}


def boxes(dataset):
    """Each box's image file, class and corners."""
    rows = zip(dataset.image_ids, dataset.class_ids, dataset.xyxy.round(6).tolist(), strict=True)
    return [(dataset.images[image].path, dataset.names[number], xyxy) for image, number, xyxy in rows]


@pytest.mark.parametrize(
    ("name", "text"),
    [pytest.param(name, text, id=key) for key, (_, name, *texts) in SAMPLES.items() for text in texts],
)
@pytest.mark.parametrize("given", ["file", "folder"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_export_gives_the_same_box(tmp_path, name, text, given, encoding):
    file = dataset_with(tmp_path, name, text.encode(encoding))
    if name == "gt.txt":
        write(tmp_path / "labels.txt", "cat")
    dataset = read_dataset(file if given == "file" else tmp_path)
    assert boxes(dataset) == [(tmp_path / "a b.jpg", "cat", CAT)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.csv", VOTT.replace("10,5,30,45", ".1,.1,.3,.9"), "look like fractions"),
        ("x.json", via({"colour": "red", "animal": "cat"}), "several attributes: 'animal, colour'"),
        ("x.json", via({"animal": "cat"}, {}), "'animal' is empty"),
        ("x.json", via(shape={"name": "rect", "x": 1}), "not a usable number"),
        ("a b.txt", DOTA + "1 2 3 4 cat 0", r"b\.txt:2: cannot read"),
        ("a b.txt", DOTA + DOTA.replace("cat 0", "cat 0.9"), r"b\.txt:2: cannot read"),
        ("a b.txt", "cat 10 5 30 45\ncat 0.9 10 5 30 45", "more than four numbers"),
        ("a b.txt", "cat 10 5 30\ncat 10 5 30 45", r"b\.txt:1: .* is not a name and four numbers"),
        ("a b.txt", "cat 10 5 30 45\ncat 50 5 20 40", "may not be corners"),
        ("x.txt", "a b.jpg\n2\n10 5 20 40 0 0 0 0 0 0\n", "has 1 rows, and its count is '2'"),
        ("a b.txt", DOTA + DOTA.replace("cat 0", "cat 0 checked"), r"b\.txt:2: cannot read"),
        ("gt.txt", "1,1,10,5,20,40,1,1,1\n1,2,,5,20,40,1,1,1", r"gt\.txt:2: cannot read"),
        ("gt.txt", "1,1,10,5,20,40,1,14,1", r"gt\.txt:1: cannot read"),
        ("x.ndjson", ndjson(boxes=[[1, 0.2, 0.5, 0.2, 0.8]]), r"x\.ndjson:2: a b.jpg: class 1 is not"),
        ("x.ndjson", ndjson(classification=[0]), "gives no boxes"),
        (
            "x.json",
            json.dumps([task({"image": "1.jpg", "image2": "2.jpg"}, {"to_name": "left"})]),
            "cannot tell which",
        ),
        ("x.json", json.dumps([task({"image": ["1.jpg", "2.jpg"]}, {})]), "does not say which image"),
    ],
    ids=range(17),
)
def test_faults_are_named(tmp_path, name, text, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(dataset_with(tmp_path, name, text))


@pytest.mark.parametrize(
    ("image", "labels", "text"),
    [
        ("{}/images/a b.jpg", "{}/labelTxt/a b.txt", DOTA),
        ("{}/a b.jpg", "{}/via_region_data.json", via()),
        ("vott-csv-export/{}/a b.jpg", "vott-csv-export/{}-export.csv", VOTT),
        ("{}/images-optional/a b.jpg", "{}/ground-truth/a b.txt", "cat 10 5 30 45"),
        (
            "WIDER_{}/images/0--x/a.jpg",
            "wider_face_split/wider_face_{}_bbx_gt.txt",
            "0--x/a.jpg\n1\n10 5 20 40",
        ),
        ("{}/seq/img1/000001.jpg", "{}/seq/gt/gt.txt", "1,1,10,5,20,40,1,1,1"),
        ("{}/data/a.jpg", "{}/labels/detections.csv", OPEN_IMAGES + "a,cat,.1,.3,.1,.9,0"),
    ],
    ids=["dota", "via", "vott", "corners", "wider-face", "mot", "fiftyone"],
)
def test_each_split_has_its_own_images(tmp_path, image, labels, text):
    for split in ("train", "val"):
        picture(tmp_path / image.format(split))
        write(tmp_path / labels.format(split), text)
    for split in ("train", "val"):
        ((path, _, xyxy),) = boxes(read_dataset(tmp_path, split))
        assert (path, xyxy) == (tmp_path / image.format(split), CAT)


@pytest.mark.parametrize("name", ["vott", "via", "wider-face", "mot", "ndjson"])
def test_converted_labels_come_before_their_originals(tmp_path, name):
    _, file, text, *_ = SAMPLES[name]
    dataset_with(tmp_path, file, text)
    write(tmp_path / "a b.xml", voc_xml([("dog", 1, 1, 9, 9)], filename="a b.jpg"))
    assert read_dataset(tmp_path).names == ("dog",)


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("a b.txt", DOTA + "1 1 9 1 9 9 1 9 small vehicle 1", ["cat", "small vehicle"]),
        ("a b.txt", "potted plant -1 5 30 45\ncat 1 1 9 9 difficult", ["potted plant", "cat"]),
        (
            "a b.json",
            json.dumps(
                {
                    "shapes": [
                        {"label": "cat", "points": [[1, 1], [9, 9 + hard]], "difficult": hard}
                        for hard in (False, True)
                    ]
                }
            ),
            ["cat", "cat"],
        ),
    ],
    ids=["dota", "corners", "anylabeling"],
)
def test_the_second_box_is_difficult(tmp_path, name, text, names):
    dataset = read_dataset(dataset_with(tmp_path, name, text))
    assert [name for _, name, _ in boxes(dataset)] == names
    assert dataset.difficult.tolist() == [False, True]


def test_via_without_attributes_has_one_class(tmp_path):
    text = via({}, shape={"name": "circle", "cx": 20, "cy": 25, "r": 10})
    assert boxes(read_dataset(dataset_with(tmp_path, "x.json", text)))[0][1:] == ("object", [10, 15, 30, 35])


def test_a_turned_box_has_its_true_extent(tmp_path):
    text = objects(
        f"<robndbox><cx>50</cx><cy>25</cy><w>20</w><h>10</h><angle>{math.atan2(3, 4)}</angle></robndbox>"
    )
    assert read_dataset(dataset_with(tmp_path, "a b.xml", text)).xyxy == pytest.approx(
        np.array([[39, 15, 61, 35]])
    )


def test_wider_faces_empty_images_and_invalid_faces(tmp_path):
    zeros = "0 0 0 0 0 0 0 0 0 0 "
    text = f"a.jpg\n0\n{zeros}\nb.jpg\n2\n10 5 20 40 2 0 0 0 1 0 \n1 1 8 8 0 0 0 1 0 0 \nc.jpg\n0\n"
    for stem in "abc":
        picture(tmp_path / f"{stem}.jpg")
    dataset = read_dataset(write(tmp_path / "bbx_gt.txt", text))
    assert (len(dataset), dataset.names, dataset.image_ids.tolist()) == (3, ("face",), [1, 1])
    assert dataset.cleaned().xyxy.tolist() == [CAT]


@pytest.mark.parametrize("images", [None, ".", "WIDER_val", "WIDER_val/images"])
def test_wider_faces_row_of_zeros_is_not_taken_for_yolo(tmp_path, images):
    text = "0--x/a.jpg\n0\n0 0 0 0 0 0 0 0 0 0\n0--x/b.jpg\n1\n10 5 20 40 0 0 0 0 0 0\n"
    file = write(tmp_path / "wider_face_split/wider_face_val_bbx_gt.txt", text)
    paths = [picture(tmp_path / f"WIDER_val/images/0--x/{stem}.jpg") for stem in "ab"]
    assert boxes(read_dataset(file.parent, images=images and tmp_path / images)) == [(paths[1], "face", CAT)]


def test_mots_sequences_flags_and_classes(tmp_path):
    # A pedestrian, a static person and a car that are not considered; then MOT15's form.
    write(tmp_path / "a/gt/gt.txt", "2,1,10,5,20,40,1,1,1\n2,2,1,1,8,8,0,7,1\n2,3,2,2,8,8,0,3,1")
    write(tmp_path / "b/gt/gt.txt", "1,1,10,5,20,40,1,4.5,3,0")
    write(tmp_path / "b/det/det.txt", "1,-1,11,5,20,40,0.9,-1,-1,-1")
    paths = [picture(tmp_path / name / f"img1/00000{frame}.jpg") for name in "ab" for frame in (1, 2)]
    dataset = read_dataset(tmp_path)
    assert [image.path for image in dataset.images] == paths
    assert dataset.crowd.tolist() == [False, True, False]
    assert boxes(dataset.cleaned()) == [(paths[1], "pedestrian", CAT), (paths[2], "pedestrian", CAT)]


def test_mot_without_images_takes_the_size_from_seqinfo(tmp_path):
    write(tmp_path / "seqinfo.ini", "[Sequence]\r\nseqLength=3\r\nimWidth=100\r\nimHeight=50\r\n")
    write(tmp_path / "gt/gt.txt", "2,1,10,5,20,40,1,2,1")
    write(tmp_path / "gt/labels.txt", "cat\ndog")
    dataset = read_dataset(tmp_path)
    assert (dataset.sizes.tolist(), dataset.image_ids.tolist()) == ([[100, 50]] * 3, [1])
    assert (dataset.names, dataset.class_ids.tolist()) == (("cat", "dog"), [1])


def test_ndjsons_splits_outrank_its_name(tmp_path):
    images = [
        {"split": "train"},
        {"split": "valid"},
        {"split": "test", "url": "https://example.invalid/a.jpg"},
    ]
    write(tmp_path / "train.ndjson", ndjson(*images, boxes=[[0, 0.2, 0.5, 0.2, 0.8]]))
    paths = [picture(tmp_path / "images" / split / "a b.jpg") for split in ("train", "valid")]
    for split, path in zip(("train", "val", "test"), [*paths, None], strict=True):
        assert boxes(read_dataset(tmp_path, split)) == [(path, "cat", CAT)]


@pytest.mark.parametrize(
    ("data", "first", "second"),
    [
        ({"left": "a.jpg", "right": "b.jpg"}, {"to_name": "left"}, {"to_name": "right"}),
        ({"image1": "a.jpg", "image2": "b.jpg"}, {"to_name": "img-1"}, {"to_name": "img-2"}),
        ({"image": "a.jpg", "image2": "b.jpg"}, {"to_name": "img"}, {"to_name": "img2"}),
        ({"pages": ["a.jpg", "b.jpg"]}, {"item_index": 0}, {"item_index": 1}),
    ],
)
def test_each_box_of_a_label_studio_task_is_on_its_own_image(tmp_path, data, first, second):
    paths = [picture(tmp_path / "a.jpg"), picture(tmp_path / "b.jpg", (200, 100))]
    dataset = read_dataset(write(tmp_path / "x.json", json.dumps([task(data, second, first)])))
    assert boxes(dataset) == [(paths[0], "cat", CAT), (paths[1], "cat", [20, 10, 60, 90])]


def test_an_image_that_no_tag_shows_is_not_background(tmp_path):
    text = json.dumps([task({"thumbnail": "small.jpg", "image": "a b.jpg"}, {"to_name": "view"})])
    assert [image.name for image in read_dataset(dataset_with(tmp_path, "x.json", text)).images] == [
        "a b.jpg"
    ]


@pytest.mark.parametrize("folder", ["", "images", "upload/3", "media/upload/3"])
def test_label_studios_uploads_keep_their_prefix(tmp_path, folder):
    names = ["abcd1234-a.jpg", "bcde2345-a.jpg"]
    write(tmp_path / "x.json", json.dumps([task({"image": f"/data/upload/3/{name}"}, {}) for name in names]))
    paths = [picture(tmp_path / folder / name) for name in names]
    assert [image[:2] for image in read_dataset(tmp_path).images] == list(zip(names, paths, strict=True))


def test_cvats_tags_and_skeletons_are_no_classes_and_its_cuboids_are_boxes(tmp_path):
    declared = {"day": "<type>tag</type>", "body": "<type>skeleton</type>", "knee": "<parent>body</parent>"}
    declared |= {"dog": "<type>any</type>", "rain": "", "cat": ""}
    labels = "".join(f"<label><name>{name}</name>{more}</label>" for name, more in declared.items())
    front = 'xtl1="10" ytl1="9" xbl1="10" ybl1="45" xtr1="25" ytr1="9" xbr1="25" ybr1="45"'
    back = 'xtl2="15" ytl2="5" xbl2="15" ybl2="41" xtr2="30" ytr2="5" xbr2="30" ybr2="41"'
    skeleton = '<skeleton label="body"><points label="knee" points="1,1"/></skeleton>'
    text = cvat(f'<tag label="rain"/>{skeleton}<cuboid label="cat" {front} {back}/>')
    dataset = read_dataset(
        dataset_with(tmp_path, "x.xml", text.replace("<labels/>", f"<labels>{labels}</labels>"))
    )
    assert (dataset.names, dataset.xyxy.tolist()) == (("dog", "cat"), [CAT])


def test_fiftyones_folder_gives_the_images_that_it_holds(tmp_path):
    write(tmp_path / "labels/detections.csv", OPEN_IMAGES + "a,/m/1,.1,.3,.1,.9,0\nb,/m/2,.1,.3,.1,.9,0")
    write(tmp_path / "labels/classifications.csv", "ImageID,Source,LabelName,Confidence\na,x,/m/1,1")
    write(tmp_path / "metadata/classes.csv", "/m/1,Cat\n/m/2,Dog")
    image = picture(tmp_path / "data/a.jpg")
    assert boxes(read_dataset(tmp_path)) == [(image, "Cat", CAT)]


def test_numbered_tags_show_the_images_of_a_list(tmp_path):
    tasks = [
        task({"images": ["a.jpg", "b.jpg"]}, {"to_name": "img-2"}, {"to_name": "img-2"}, {"to_name": "img-1"})
    ]
    assert read_dataset(write(tmp_path / "x.json", json.dumps(tasks))).image_ids.tolist() == [0, 1, 1]


def test_a_tag_for_another_image_is_not_taken_for_the_first(tmp_path):
    tasks = [task({"image": "a.jpg", "other": "b.jpg"}, {"to_name": "img_b"})]
    with pytest.raises(AnchorkitError, match="cannot tell which"):
        read_dataset(write(tmp_path / "x.json", json.dumps(tasks)))


def test_cvats_turned_box_in_coco_has_its_true_extent(tmp_path):
    turned = {"bbox": [0, 15, 40, 20], "attributes": {"occluded": False, "rotation": 90.0}}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 50}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, **turned}],
    }
    assert read_dataset(write(tmp_path / "x.json", json.dumps(document))).xyxy[0] == pytest.approx(CAT)


@pytest.mark.parametrize(("sequence", "crowds"), [("MOT17-02", [False]), ("MOT20-01", [False, True])])
def test_only_mot20_excuses_a_non_motorized_vehicle(tmp_path, sequence, crowds):
    picture(tmp_path / sequence / "img1/000001.jpg")
    write(tmp_path / sequence / "gt/gt.txt", "1,1,10,5,20,40,1,1,1\n1,2,50,5,20,40,0,6,1")
    assert read_dataset(tmp_path).crowd.tolist() == crowds
