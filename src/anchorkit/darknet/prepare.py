"""The commands that prepare for training: `detector calc_anchors`, `gen_anchors` and `partial`."""

from pathlib import Path

import numpy as np

from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.search import Search, check_enough
from anchorkit.anchors.shapes import Shapes
from anchorkit.darknet.arguments import Arguments, Log
from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.data import Dataset
from anchorkit.data.formats.yolo_description import class_names
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import check_free, write_file
from anchorkit.geometry import Floats, Resize, Size
from anchorkit.network import read_network
from anchorkit.network.weights import WeightsFile, pack_weights

_ANCHORS = Path("anchors.txt")
_COUNTERS = Path("counters_per_class.txt")
_STRIDE = 32
_GEN_ANCHORS_SIZE = Size(416, 416)  # gen_anchors.py has a 13×13 grid, whatever the cfg


def calc_anchors(given: Arguments, log: Log) -> None:
    """Write `anchors.txt` and `counters_per_class.txt`, from the label files alone.

    As in Darknet, a width of up to 32 is a grid: the anchors are then in cells, with decimals.
    """
    k, width, height = (given.flags[name] for name in ("num_of_clusters", "width", "height"))
    if width is None or height is None:
        raise AnchorkitError("the input size is not given", "Add, for example, -width 416 -height 416.")
    in_cells = width <= _STRIDE
    unit = _STRIDE if in_cells else 1
    size = Size(*(unit * side for side in Size.parse((width, height))))
    data = DataFile(given.path(0))
    dataset, shapes = _boxes(data.file("train"), class_names(data.path, data.settings, None), size, given)
    for path in (_ANCHORS, _COUNTERS):
        check_free(path, overwrite=True)
    anchors, rounds = Search(whole_pixels=not in_cells).run(shapes, k)
    text = _listed(anchors / unit, "2.4f" if in_cells else "3.0f")
    counts = np.bincount(dataset.class_ids, minlength=len(dataset.names))
    counters = f"counters_per_class = {', '.join(map(str, counts))}"
    write_file(_COUNTERS, counters)
    write_file(_ANCHORS, text)
    log(f"\n num_of_clusters = {k}, width = {width}, height = {height} ")
    log(f" read labels from {len(dataset)} images ")
    log(f" loaded \t image: {len(dataset)} \t box: {len(dataset.xyxy)}\n all loaded. ")
    log(f"\n iterations = {rounds} \n\n{counters}\n\n avg IoU = {100 * IOU.mean(shapes, anchors):.2f} % ")
    log(f"\nSaving anchors to the file: anchors.txt \nanchors = {text}")


def gen_anchors(given: Arguments, log: Log) -> None:
    """Write `anchorsK.txt`, in cells by rising width. With `-num_clusters 0`, K goes from 1 to 10."""
    flags = given.flags
    if flags["filelist"] is None:
        raise AnchorkitError("no list of images is given", "Add -filelist train.txt.")
    _, shapes = _boxes(Path(flags["filelist"]), None, _GEN_ANCHORS_SIZE, given)
    counts = [flags["num_clusters"]] if flags["num_clusters"] else range(1, 11)
    check_enough(shapes, max(counts))
    paths = {count: Path(flags["output_dir"], f"anchors{count}.txt") for count in counts}
    for path in paths.values():
        check_free(path, overwrite=True)
    for count, path in paths.items():
        anchors, rounds = Search().run(shapes, count)
        cells = np.maximum(anchors[np.argsort(anchors[:, 0], kind="stable")] / _STRIDE, 0.01).round(2)
        text = _listed(cells, ".2f")
        mean_iou = IOU.mean(shapes, cells * _STRIDE)
        write_file(path, f"{text}\n{mean_iou:f}\n")
        log(f"{path}\niterations = {rounds}\nAnchors =  {text}\navg IoU = {mean_iou:f}\n")


def partial(given: Arguments, log: Log) -> None:
    """Write the first layers of a weights file, with no images seen.

    The file may have another number of classes than the cfg, if no output layer is kept.
    """
    cfg, weights, out = map(Path, given.words[:3])
    if not given.words[3].isdecimal():
        raise AnchorkitError(f"the number of layers is {given.words[3]!r}", "Give a whole number.")
    layers = int(given.words[3])
    network = read_network(cfg)
    stored = WeightsFile.read(weights)
    if not 1 <= layers <= len(network.layers):
        raise AnchorkitError(f"cannot keep {layers} layers", f"Give from 1 to {len(network.layers)}.", cfg)
    check_free(out, overwrite=True)
    if network.heads and layers < network.heads[0].index:
        network = stored.with_its_classes(network)
    arrays = stored.unpack(network, partial=True)
    wanted = [layer.index for layer in network.convolutions if layer.index < layers]
    if missing := set(wanted) - arrays.keys():
        raise AnchorkitError(f"the file ends before layer {min(missing)}", "Keep fewer layers.", weights)
    write_file(out, pack_weights({index: arrays[index] for index in wanted}, 0))
    notices.info(f"Saving weights to {out}: {len(wanted)} convolutions.")


def _boxes(path: Path, names: tuple[str, ...] | None, size: Size, given: Arguments) -> tuple[Dataset, Shapes]:
    """Read a list's labels as if every image had this size, so that no image is opened."""
    listed = ImageList(path, names, size)
    dataset = listed.with_boxes(listed.dataset(skip_bad=given.flags["skip-bad"]))
    return dataset, Shapes.distinct(dataset.shapes(Resize(size)))


def _listed(anchors: Floats, form: str) -> str:
    return ", ".join(f"{width:{form}},{height:{form}}" for width, height in anchors)
