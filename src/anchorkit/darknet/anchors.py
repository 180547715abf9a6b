"""`detector calc_anchors` and `gen_anchors`: anchors from label files alone, by our best method."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.search import Search, check_enough
from anchorkit.anchors.shapes import Shapes
from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.data import Dataset
from anchorkit.data.formats.darknet_data import class_names
from anchorkit.files import check_free, write_file
from anchorkit.geometry import Floats, Resize, Size

_ANCHORS = Path("anchors.txt")
_COUNTERS = Path("counters_per_class.txt")
_STRIDE = 32
_GRID = Size(13, 13)  # gen_anchors.py's, whatever the cfg


class Design(NamedTuple):
    """`text` lists the anchors as the command writes them."""

    text: str
    mean_iou: float
    rounds: int


def calc_anchors(data: DataFile, k: int, size: Size, *, skip_bad: bool) -> tuple[Design, Dataset, str]:
    """Writes `anchors.txt` and `counters_per_class.txt`. Also gives the boxes, and the second file's line.

    As in Darknet, a width of up to 32 is a grid: the anchors are then in cells, with decimals.
    """
    in_cells = size.width <= _STRIDE
    unit = _STRIDE if in_cells else 1
    listed = ImageList(
        data.file("train"), class_names(data.path, data.settings, None), Size(*(unit * side for side in size))
    )
    dataset, shapes = _boxes(listed, skip_bad)
    for path in (_ANCHORS, _COUNTERS):
        check_free(path, overwrite=True)
    anchors, rounds = Search(whole_pixels=not in_cells).run(shapes, k)
    design = Design(
        _listed(anchors / unit, "2.4f" if in_cells else "3.0f"), IOU.mean(shapes, anchors), rounds
    )
    counts = np.bincount(dataset.class_ids, minlength=len(dataset.names))
    counters = f"counters_per_class = {', '.join(map(str, counts))}"
    write_file(_COUNTERS, counters)
    write_file(_ANCHORS, design.text)
    return design, dataset, counters


def gen_anchors(filelist: Path, folder: Path, k: int, *, skip_bad: bool) -> dict[Path, Design]:
    """Writes `anchorsK.txt`, in cells of a 13×13 grid by rising width: for k or, with 0, for 1 to 10."""
    _, shapes = _boxes(ImageList(filelist, None, Size(*(_STRIDE * side for side in _GRID))), skip_bad)
    check_enough(shapes, k or 10)
    paths = {count: folder / f"anchors{count}.txt" for count in ([k] if k else range(1, 11))}
    for path in paths.values():
        check_free(path, overwrite=True)
    designs = {}
    for count, path in paths.items():
        anchors, rounds = Search().run(shapes, count)
        cells = np.maximum(anchors[np.argsort(anchors[:, 0], kind="stable")] / _STRIDE, 0.01).round(2)
        design = Design(_listed(cells, ".2f"), IOU.mean(shapes, cells * _STRIDE), rounds)
        write_file(path, f"{design.text}\n{design.mean_iou:f}\n")
        designs[path] = design
    return designs


def _boxes(listed: ImageList, skip_bad: bool) -> tuple[Dataset, Shapes]:
    assert listed.nominal is not None
    dataset = listed.with_boxes(listed.dataset(skip_bad=skip_bad))
    return dataset, Shapes.distinct(dataset.shapes(Resize(listed.nominal)))


def _listed(anchors: Floats, form: str) -> str:
    return ", ".join(f"{width:{form}},{height:{form}}" for width, height in anchors)
