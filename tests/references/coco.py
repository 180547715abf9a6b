"""pycocotools, on labels read without anchorkit."""

import contextlib
import io
import xml.etree.ElementTree as ET

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def voc_truths(root, split, names):
    """{image path: [(class id, x0, y0, x1, y1), …]}"""
    truths = {}
    for stem in (root / "ImageSets" / "Main" / f"{split}.txt").read_text().split():
        truths[root / "JPEGImages" / f"{stem}.jpg"] = [
            (
                names.index(found.findtext("name")),
                *(float(found.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")),
            )
            for found in ET.parse(root / "Annotations" / f"{stem}.xml").findall("object")
        ]
    return truths


def yolo_truths(images, labels):
    truths = {}
    for path in sorted(images.iterdir()):
        with Image.open(path) as image:
            width, height = image.size
        rows = np.array((labels / f"{path.stem}.txt").read_text().split(), float).reshape(-1, 5)
        truths[path] = [
            (int(c), (x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height)
            for c, x, y, w, h in rows
        ]
    return truths


def score(truths, detections, classes):
    """AP50, AP, and AP50 by class (−1 without truths).

    A list an image: truths are (class id, x0, y0, x1, y1[, crowd]); detections are as `detect` prints them.
    """

    def entry(image, class_id, x0, y0, x1, y1):
        box = [x0, y0, x1 - x0, y1 - y0]
        return {"image_id": image, "category_id": class_id, "bbox": box, "area": box[2] * box[3]}

    annotations = [
        {**entry(image, *row[:5]), "iscrowd": int(any(row[5:]))}
        for image, rows in enumerate(truths)
        for row in rows
    ]
    results = [
        {**entry(image, found["class_id"], *found["box"]), "score": found["score"]}
        for image, rows in enumerate(detections)
        for found in rows
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO()
        labels.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(truths))],
            "categories": [{"id": class_id} for class_id in range(classes)],
            "annotations": [{**annotation, "id": number} for number, annotation in enumerate(annotations, 1)],
        }
        labels.createIndex()
        evaluation = COCOeval(labels, labels.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[1], evaluation.stats[0], evaluation.eval["precision"][0, :, :, 0, -1].mean(axis=0)
