"""The images that set an INT8 model's ranges, and the boxes that it is then held to."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data import DataLike, Dataset, ImageEntry, require_images
from anchorkit.data.collector import Collector
from anchorkit.data.folders import Folders
from anchorkit.data.formats import NoLabelsError, open_source
from anchorkit.data.reading import EmptySplitError, read_splits
from anchorkit.data.splits import pick_splits
from anchorkit.errors import AnchorkitError
from anchorkit.inference.detector import Detector
from anchorkit.media.headers import IMAGE_SUFFIXES

CALIBRATED_IMAGES, MEASURED_IMAGES = 128, 500


class Calibration(NamedTuple):
    """`truth` is None if there are no labels and the model finds nothing. `basis` says what it is."""

    paths: list[Path]
    truth: Dataset | None
    labelled: bool
    basis: str


def read_calibration(data: DataLike, detector: Detector) -> Calibration:
    """Ranges come from the training split, and accuracy from the validation split, if there is one."""
    if isinstance(data, Dataset):
        seen = data
    else:
        try:
            source = open_source(Path(data), None, None)
            seen = read_splits(source, pick_splits(source.splits, None, "train", source.path), skip_bad=False)
        except NoLabelsError:
            return _unlabelled(Path(data), detector)
    measured = seen
    if seen.source and "val" in seen.source.splits and seen.split != "val":
        with suppress(EmptySplitError):
            measured = read_splits(seen.source, ["val"], skip_bad=False)
    images = require_images(seen.sample(CALIBRATED_IMAGES), skip_bad=False).images
    truth = require_images(measured.sample(MEASURED_IMAGES), skip_bad=False)
    basis = f"the labels of {len(truth):,} images ({truth.split})"
    return Calibration([image.path for image in images if image.path], truth, True, basis)


def _unlabelled(folder: Path, detector: Detector) -> Calibration:
    paths = list(Folders().walk(folder, *IMAGE_SUFFIXES))
    if not paths:
        raise AnchorkitError(
            "no labels or images are found here", "Give a dataset, or a folder of images.", folder
        )
    paths = paths[:: -(-len(paths) // CALIBRATED_IMAGES)]
    collector = Collector()
    for number, (path, found) in enumerate(zip(paths, detector.batch(paths), strict=True)):
        collector.add_image(ImageEntry(path.name, path, path))
        collector.add_boxes(found.xyxy, found.class_ids, np.full(len(found), number), 0 * found.class_ids)
    truth = collector.finish(detector.names)
    basis = f"the float model's own {len(truth.xyxy):,} detections in {len(paths):,} images"
    return Calibration(paths, truth if len(truth.xyxy) else None, False, basis)
