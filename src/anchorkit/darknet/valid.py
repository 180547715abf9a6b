"""`detector valid`: results files for a benchmark's own scoring."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from anchorkit.darknet.arguments import Arguments, Log
from anchorkit.darknet.data_file import ImageList
from anchorkit.darknet.detecting import detector_for, load
from anchorkit.errors import AnchorkitError, notices
from anchorkit.evaluation.saved.numbering import COCO_IDS
from anchorkit.files import write_file
from anchorkit.geometry import Detections, Size
from anchorkit.inference.detector import Detector
from anchorkit.progress import tracked

_THRESHOLD = 0.001
_IOU = 0.6

_Found = Iterator[tuple[str, Size, Detections]]  # by the image's stem


def detector_valid(given: Arguments, log: Log) -> None:
    """Write a VOC file for each class or, with `eval = coco`, one JSON file, in the `results` folder."""
    data, model = load(given)
    name = given.flags["out"]
    kind = data.text("eval", "voc").lower()
    if kind not in ("voc", "coco"):
        raise data.error("eval", "is not supported", "Use voc or coco.")
    if data.text("map", "") and model.network.heads[-1].section.name == "region":
        raise data.error("map", "is not supported", "Remove it: it is for YOLO9000's tree of classes.")
    listed = ImageList(data.file("valid"))
    entries = listed.entries()
    lost = [f"{entry.name} is not found" for entry in entries if not entry.path]
    if lost or not entries:
        problem = lost[0] if lost else "this names no image"
        raise AnchorkitError(problem, "List each image's path from the working folder.", listed.path)
    paths = [entry.path for entry in entries if entry.path]
    stems = [path.stem for path in paths]
    stem, count = Counter(stems).most_common(1)[0]
    if count > 1:
        raise AnchorkitError(
            f"{count} images are named {stem!r}", "Results go by name: rename them.", listed.path
        )
    detector = detector_for(model, _THRESHOLD, _IOU)

    def detect(worker: Detector, path: Path) -> tuple[str, Size, Detections]:
        image = worker.read(path)
        return path.stem, image.source, worker.detect(image, worker.selection)

    found = tracked(detector.each(detect, paths), "detecting", total=len(paths))
    if kind == "coco":
        texts = {f"{name or 'coco_results'}.json": _coco(found, _image_ids(stems), len(model.names))}
    else:
        files = [(name or "comp4_det_test_") + re.sub(r"[/\\\x00]", "_", one) + ".txt" for one in model.names]
        if len(set(files)) < len(files):
            raise data.error("names", "would give two classes one file", "Rename one.")
        texts = dict(zip(files, _voc(found, len(files)), strict=True))
    folder = data.folder("results")
    for file, text in texts.items():
        write_file(folder / file, text)
    first, *others = texts
    notices.info(f"Wrote {folder / first} and {len(others)} more" if others else f"Wrote {folder / first}")


def _voc(found: _Found, classes: int) -> list[str]:
    """Return the text of each class's file. VOC counts pixels from 1."""
    lines: list[list[str]] = [[] for _ in range(classes)]
    for stem, size, one in found:
        boxes = np.clip(one.xyxy + 1, 1, [*size, *size]).tolist()
        for box, score, class_id in zip(boxes, one.scores.tolist(), one.class_ids, strict=True):
            lines[class_id].append(f"{stem} {' '.join(f'{value:f}' for value in (score, *box))}\n")
    return list(map("".join, lines))


def _image_ids(stems: list[str]) -> Mapping[str, int | str]:
    """Use the number that ends each stem, as in `COCO_val2014_000000000042`, if those numbers all differ."""
    numbers = {stem: int(end) for stem in stems if (end := stem.rpartition("_")[2]).isdecimal()}
    return numbers if len(set(numbers.values())) == len(stems) else {stem: stem for stem in stems}


def _coco(found: _Found, image_ids: Mapping[str, int | str], classes: int) -> str:
    categories = COCO_IDS if classes <= len(COCO_IDS) else range(1, classes + 1)
    rows = []
    for stem, size, one in found:
        boxes = np.clip(one.xyxy, 0, [*size, *size]).tolist()
        for (x0, y0, x1, y1), score, class_id in zip(boxes, one.scores.tolist(), one.class_ids, strict=True):
            bbox = [round(value, 6) for value in (x0, y0, x1 - x0, y1 - y0)]
            row = {"image_id": image_ids[stem], "category_id": categories[class_id], "bbox": bbox}
            rows.append(json.dumps(row | {"score": round(score, 6)}))
    return "[\n" + ",\n".join(rows) + "\n]\n"
