"""The table of formats that a dataset can be written in."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.writers import coco, cvat, label_studio, labelme, voc, yolo
from anchorkit.data.writers.split import Split
from anchorkit.errors import choose

__all__ = ["WRITERS", "Split", "Writer", "choose_writer"]


class Writer(NamedTuple):
    """All splits have the same classes. The flags say what the format can hold."""

    write: Callable[[Sequence[Split], Path], None]
    difficult: bool = False
    crowd: bool = False
    sizes: bool = False
    unlabelled: bool = True
    class_list: bool = True


WRITERS = {
    "darknet": Writer(yolo.write_darknet),
    "yolo": Writer(yolo.write_yolo),
    "voc": Writer(voc.write, difficult=True, sizes=True, class_list=False),
    "coco": Writer(coco.write, crowd=True, sizes=True, unlabelled=False),
    "cvat": Writer(cvat.write, sizes=True, unlabelled=False),
    "label-studio": Writer(label_studio.write, sizes=True, class_list=False),
    "labelme": Writer(labelme.write, difficult=True, sizes=True, class_list=False),
}
_FORMATS_OF_TOOLS = {"labelimg": "voc", "x-anylabeling": "labelme"}


def choose_writer(name: str) -> str:
    """Return the key in `WRITERS` for a format, or for a tool that uses one."""
    name = choose(name, [*WRITERS, *_FORMATS_OF_TOOLS], "format to write")
    return _FORMATS_OF_TOOLS.get(name, name)
