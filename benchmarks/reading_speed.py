"""Reading a generated set the size of COCO train2017, as YOLO text and as COCO JSON, beside supervision."""

import io
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import PEER_PYTHON, processor, run

IMAGES, BOXES, CLASSES = 118_000, 860_000, 80
SIZES = (640, 480), (480, 640), (640, 427), (500, 375)
OURS = "import sys, anchorkit; data = anchorkit.read_dataset(sys.argv[1]); print(len(data), len(data.xyxy))"
THEIRS = """
import sys, supervision as sv
kind, *paths = sys.argv[1:]
data = (sv.DetectionDataset.from_yolo if kind == "yolo" else sv.DetectionDataset.from_coco)(*paths)
print(len(data), sum(map(len, data.annotations.values())))
"""


def generate(folder, images, boxes):
    """Blank JPEGs with YOLO labels, COCO labels, and COCO labels with a polygon of 24 points a box."""
    rng = np.random.default_rng(0)
    pictures = []
    for size in SIZES:
        Image.new("RGB", size).save(content := io.BytesIO(), "JPEG")
        pictures.append(content.getvalue())
    owners = np.sort(rng.integers(images, size=boxes))
    wh = rng.uniform(0.02, 0.6, (boxes, 2))
    fractions = np.hstack([wh / 2 + rng.random((boxes, 2)) * (1 - wh), wh])
    classes, starts = rng.integers(CLASSES, size=boxes), np.searchsorted(owners, np.arange(images + 1))
    polygon = json.dumps([rng.uniform(0, 375, 48).round(2).tolist()])
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    listed, annotations = [], []
    for image in range(images):
        width, height = SIZES[image % len(SIZES)]
        (folder / f"images/{image:012}.jpg").write_bytes(pictures[image % len(SIZES)])
        listed.append({"id": image, "file_name": f"{image:012}.jpg", "width": width, "height": height})
        rows = []
        for row in range(starts[image], starts[image + 1]):
            x, y, w, h = fractions[row].tolist()
            rows.append(f"{classes[row]} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n")
            box = [
                int(100 * side) / 100
                for side in ((x - w / 2) * width, (y - h / 2) * height, w * width, h * height)
            ]
            annotations.append(
                f'{{"area":{box[2] * box[3]:.2f},"iscrowd":0,"image_id":{image},'
                f'"bbox":{box},"category_id":{classes[row] + 1},"id":{row}}}'
            )
        (folder / f"labels/{image:012}.txt").write_text("".join(rows))
    names = [f"class{number}" for number in range(CLASSES)]
    (folder / "data.yaml").write_text(f"train: images\nnames: {names}\n")
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    start = json.dumps({"images": listed, "categories": categories})[:-1]
    text = f'{start},"annotations":[{",".join(annotations)}]}}'
    (folder / "instances.json").write_text(text)
    (folder / "polygons.json").write_text(text.replace('"area"', f'"segmentation":{polygon},"area"'))


def compare(folder, images, boxes):
    """Whole processes. A first reading brings the files into memory, so neither side waits for the disk."""
    jobs = {
        "yolo": ("data.yaml", ["images", "labels", "data.yaml"]),
        "coco": ("instances.json", ["images", "instances.json"]),
    }
    for kind, (ours, theirs) in jobs.items():
        first, own = (run(sys.executable, "-c", OURS, folder / ours) for _ in range(2))
        peer = run(PEER_PYTHON, "-c", THEIRS, kind, *(folder / name for name in theirs))
        assert own.stdout.split() == peer.stdout.split() == [str(images), str(boxes)]
        print(
            f"{kind}  {images:7,} images  anchorkit {own.seconds:5.1f} s {own.peak_gb:.2f} GB  "
            f"supervision {peer.seconds:5.1f} s {peer.peak_gb:.2f} GB  speed {peer.seconds / own.seconds:.1f}"
            f"  (first reading {first.seconds:.1f} s)"
        )
    # No peer here: supervision would draw a mask for every polygon.
    own = run(sys.executable, "-c", OURS, folder / "polygons.json")
    print(f"coco with polygons   anchorkit {own.seconds:5.1f} s {own.peak_gb:.2f} GB")


def main():
    print(processor())
    for share in (10, 1):
        with tempfile.TemporaryDirectory() as scratch:
            # A child's peak memory starts from its parent's, so the set is made in another process.
            run(sys.executable, "-m", __spec__.name, scratch, IMAGES // share, BOXES // share)
            os.sync()  # or the first reader competes with the disk's writing
            compare(Path(scratch), IMAGES // share, BOXES // share)


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *map(int, sys.argv[2:])) if sys.argv[1:] else main()
