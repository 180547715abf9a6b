"""Running a detector over a dataset, in order to score it."""

from collections.abc import Iterator
from dataclasses import replace

from anchorkit.data import Dataset
from anchorkit.evaluation import PROTOCOLS, Metrics
from anchorkit.evaluation.classes import match_classes, renumber
from anchorkit.evaluation.metrics import most_in_an_image, without_repeats
from anchorkit.geometry import Detections
from anchorkit.inference.detector import Detector
from anchorkit.inference.measuring_options import EVALUATION_LIMIT, EVALUATION_THRESHOLD
from anchorkit.inference.options import Selection

_DETECTIONS_A_TRUTH = 3  # A crowded image gets room for its false detections as well as its true ones.


def measure(detector: Detector, dataset: Dataset) -> Metrics:
    """Return the COCO mAP as `evaluate` does, for a dataset whose images are known to be readable."""
    dataset = without_repeats(dataset)
    return PROTOCOLS["coco"](dataset, list(detect_all(detector, dataset)))


def evaluation_selection(detector: Detector, dataset: Dataset) -> Selection:
    """Return the detector's selection, at evaluation's threshold and with a limit that the labels fit in."""
    most = most_in_an_image(dataset)
    limit = EVALUATION_LIMIT if most <= EVALUATION_LIMIT else _DETECTIONS_A_TRUTH * most
    own = detector.selection
    return replace(own, threshold=EVALUATION_THRESHOLD, max_detections=own.max_detections or limit)


def detect_all(
    detector: Detector, dataset: Dataset, threshold: float = EVALUATION_THRESHOLD
) -> Iterator[Detections]:
    """Yield the detections of each image, in the dataset's classes."""
    class_ids = match_classes(detector.names, dataset)
    selection = replace(evaluation_selection(detector, dataset), threshold=threshold)
    paths = [image.path or "" for image in dataset.images]
    return detector.each(
        lambda worker, path: renumber(worker.detect(worker.read(path), selection), class_ids), paths
    )
