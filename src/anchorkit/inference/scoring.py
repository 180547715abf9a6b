"""Running a detector over a dataset, in order to score it."""

from collections.abc import Callable
from dataclasses import replace

from anchorkit.data import Dataset
from anchorkit.evaluation import PROTOCOLS, Metrics
from anchorkit.evaluation.classes import match_classes, renumber
from anchorkit.evaluation.labels import most_in_an_image, without_repeats
from anchorkit.geometry import Detections
from anchorkit.inference.detector import Detector
from anchorkit.inference.options import EVALUATION_LIMIT, EVALUATION_THRESHOLD, Selection

_DETECTIONS_A_TRUTH = 3  # A crowded image gets room for its false detections as well as its true ones.


def measure(detector: Detector, dataset: Dataset) -> Metrics:
    """COCO mAP as `evaluate` gives it, for a dataset whose images are known to be readable."""
    dataset = without_repeats(dataset)
    return PROTOCOLS["coco"](dataset, detect_all(detector, dataset, None))


def evaluation_selection(detector: Detector, dataset: Dataset) -> Selection:
    """The detector's own selection, at evaluation's threshold and with a limit that the labels fit in."""
    most = most_in_an_image(dataset)
    limit = EVALUATION_LIMIT if most <= EVALUATION_LIMIT else _DETECTIONS_A_TRUTH * most
    own = detector.selection
    return replace(own, threshold=EVALUATION_THRESHOLD, max_detections=own.max_detections or limit)


def detect_all(
    detector: Detector, dataset: Dataset, progress: Callable[[float], None] | None
) -> list[Detections]:
    class_ids = match_classes(detector.names, dataset)
    selection = evaluation_selection(detector, dataset)
    paths = [image.path or "" for image in dataset.images]
    found = []
    # The selection changes inside the work, so that the detector keeps its pool between calls.
    for one in detector.each(lambda worker, path: worker.with_selection(selection)(path), paths):
        found.append(renumber(one, class_ids))
        if progress:
            progress(len(found) / len(dataset))
    return found
