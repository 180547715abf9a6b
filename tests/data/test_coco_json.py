import json

import pytest

from anchorkit import AnchorkitError, read_dataset
from tests.helpers import coco_document, picture, write


def test_gaps_in_ids_crowds_and_unlabelled_images(tmp_path):
    dataset = read_dataset(write(tmp_path / "a.JSON", "\ufeff" + json.dumps(coco_document())))
    assert (dataset.names, dataset.category_ids) == (("person", "car", "brush"), (1, 3, 90))
    assert [(image.name, image.id) for image in dataset.images] == [
        ("a.jpg", 4),
        ("b.jpg", 70),
        ("c.jpg", 71),
    ]
    assert dataset.xyxy.tolist() == [[1, 2, 31, 42], [10, 10, 30, 30], [50, 0, 100, 50]]
    assert (dataset.class_ids.tolist(), dataset.crowd.tolist()) == ([0, 2, 2], [False, False, True])


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("annotations/{}.json", "images/{}"),
        ("{}/_annotations.coco.json", "{}"),
    ],
)
def test_splits_and_their_images(tmp_path, labels, images):
    for split in ("train", "val"):
        write(tmp_path / labels.format(split), json.dumps(coco_document()))
        picture(tmp_path / images.format(split) / "a.jpg")
    write(tmp_path / "annotations/captions_val2017.json", '{"images": [], "annotations": []}')
    write(tmp_path / "annotations/person_keypoints_val2017.json", json.dumps(coco_document()))
    assert read_dataset(tmp_path, "val").images[0].path == tmp_path / images.format("val") / "a.jpg"
    assert len(read_dataset(tmp_path, "all")) == 6


def test_roboflows_parent_is_not_a_class(tmp_path):
    document = coco_document()
    document["categories"] = [{"id": 0, "name": "car", "supercategory": "none"}] + [
        {**category, "supercategory": "car"} for category in document["categories"]
    ]
    assert read_dataset(write(tmp_path / "a.json", json.dumps(document))).names == ("person", "car", "brush")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"bbox": [1, 2, 3]}, r"annotation 2 of image 4 has bbox '\[1, 2, 3\]'"),
        ({"bbox": "1234"}, "has bbox '1234'"),
        ({"bbox": None}, "has bbox 'None'"),
        ({"bbox": [9, 2, -3, 4]}, r"of a\.jpg has a negative side"),
        ({"category_id": 2}, "the unlisted category 2"),
    ],
)
def test_a_bad_annotation_is_named_or_its_image_is_skipped(tmp_path, change, cause):
    document = coco_document()
    document["annotations"][1].update(change)
    path = write(tmp_path / "a.json", json.dumps(document))
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(path)
    assert [image.name for image in read_dataset(path, skip_bad=True).images] == ["b.jpg", "c.jpg"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": [],\n"categories": [,]}', r"a\.json:2: cannot be read as COCO labels"),
        ('{"images": [{"id": 1}], "categories": []}', "file_name"),
        ('{"info": ' + "[" * 200_000, "cannot be read"),
        (json.dumps(coco_document()).replace('"id": 71', '"id": 70'), "two images have the id 70"),
        (json.dumps(coco_document()).replace("brush", "car"), "share an id or a name"),
    ],
    ids=range(5),
)
def test_bad_files(tmp_path, text, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(write(tmp_path / "a.json", text))


def test_an_annotation_without_a_category_spoils_only_its_image(tmp_path):
    document = coco_document()
    del document["annotations"][1]["category_id"]
    path = write(tmp_path / "a.json", json.dumps(document))
    with pytest.raises(AnchorkitError, match="annotation 2 of image 4 has no category_id"):
        read_dataset(path)
    assert [image.name for image in read_dataset(path, skip_bad=True).images] == ["b.jpg", "c.jpg"]


MASK = {"segmentation": {"counts": [2500, 2500], "size": [50, 100]}}


@pytest.mark.parametrize(
    ("fields", "alone", "crowd"),
    [
        ({**MASK, "attributes": {"occluded": False}}, False, False),
        (MASK, True, False),
        (MASK, False, True),
        ({**MASK, "attributes": {"occluded": False, "iscrowd": True}}, False, True),
        ({"attributes": {"occluded": False}}, False, True),
    ],
)
def test_cvats_masks_are_objects_and_real_crowds_are_counted(tmp_path, caplog, fields, alone, crowd):
    document = coco_document()
    document["annotations"][2].update(fields)
    del document["annotations"][: 2 * alone]
    dataset = read_dataset(write(tmp_path / "a.json", json.dumps(document)))
    assert ([50, 0, 100, 50] not in dataset.cleaned().xyxy.tolist()) == crowd
    assert ("1 crowd box" in caplog.text) == crowd
