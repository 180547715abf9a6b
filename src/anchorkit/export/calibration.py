"""The images that set an INT8 model's ranges, and the boxes that its accuracy is measured against."""

from collections.abc import Iterator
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
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Detections, Pixels
from anchorkit.inference.detector import Detector
from anchorkit.inference.scoring import measure
from anchorkit.media.headers import IMAGE_SUFFIXES
from anchorkit.process import decoding_threads, ordered_map

CALIBRATED_IMAGES = 128
MEASURED_IMAGES = 500
_LEAST_AP50 = 0.1  # under this there is too little accuracy to lose for labels to show any damage


class Calibration(NamedTuple):
    """`truth` is None if there are no labels and the model finds nothing. `basis` says what it is."""

    paths: list[Path]
    truth: Dataset | None
    labelled: bool
    basis: str

    def prepared(self, detector: Detector, every: int = 1) -> Iterator[Pixels]:
        """Yield the images as the detector's network takes them."""

        def prepare(path: Path) -> Pixels:
            image = detector.read(path)
            return detector.prepare(image.pixels, source=image.source)

        return ordered_map(prepare, self.paths[::every], decoding_threads())

    def scores(self, detector: Detector, what: str) -> tuple[float, ...]:
        """Measure and announce the AP50 and AP of a model with `what`. Without `truth` there are none."""
        if self.truth is None:
            return ()
        metrics = measure(detector, self.truth)
        map50, mean_ap = metrics.map50, metrics.map or 0
        notices.info(f"With {what}, AP50 is {map50:.4f} and AP is {mean_ap:.4f}.")
        return map50, mean_ap


def read_calibration(data: DataLike, detector: Detector) -> Calibration:
    """Ranges come from the training split, and accuracy from the validation split, if there is one."""
    if isinstance(data, Dataset):
        seen = data
    else:
        try:
            source = open_source(Path(data), None, None)
            seen = read_splits(source, pick_splits(source.splits, None, "train", source.path), skip_bad=True)
        except NoLabelsError:
            return _unlabelled(list(Folders().walk(Path(data), *IMAGE_SUFFIXES)), detector)
    measured = seen
    if seen.source and "val" in seen.source.splits and seen.split != "val":
        with suppress(EmptySplitError):
            measured = read_splits(seen.source, ["val"], skip_bad=True)
    images = require_images(seen.sample(CALIBRATED_IMAGES), skip_bad=True).images
    paths = [image.path for image in images if image.path]
    truth = require_images(measured.sample(MEASURED_IMAGES), skip_bad=True)
    try:
        if (score := measure(detector, truth).map50) >= _LEAST_AP50:
            return Calibration(paths, truth, True, f"the labels of {len(truth):,} images ({truth.split})")
        cause = f"the float model's AP50 on them is only {score:.3f}"
    except AnchorkitError as error:
        cause = error.message
    notices.warning(f"The labels cannot check this model, so only their images are used: {cause}.")
    return _unlabelled(paths, detector)


def _unlabelled(listed: list[Path], detector: Detector) -> Calibration:
    """Let the float model's own detections stand in for labels."""

    def detect(worker: Detector, path: Path) -> Detections | AnchorkitError:
        try:
            return worker.detect(worker.read(path), worker.selection)
        except AnchorkitError as error:
            return error

    collector = Collector()
    paths: list[Path] = []
    chosen = listed[:: 1 + max(0, len(listed) - 1) // CALIBRATED_IMAGES]
    for path, found in zip(chosen, detector.each(detect, chosen), strict=True):
        if isinstance(found, AnchorkitError):
            notices.warning(f"Left out {path}: {found.message}.")
            continue
        collector.add_image(ImageEntry(path.name, path, path))
        collector.add_boxes(found.xyxy, found.class_ids, np.full(len(found), len(paths)), 0 * found.class_ids)
        paths.append(path)
    if not paths:
        remedy = "Give a dataset, or a folder of images."
        raise AnchorkitError("--calibrate has no labels and no readable images", remedy)
    truth = collector.finish(detector.names)
    if not len(truth.xyxy):
        notices.warning("Accuracy is not checked: there are no usable labels, and the model finds nothing.")
    basis = f"the float model's own {len(truth.xyxy):,} detections in {len(paths):,} images"
    return Calibration(paths, truth if len(truth.xyxy) else None, False, basis)
