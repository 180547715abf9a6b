"""A model's mAP on a dataset."""

from collections.abc import Callable

from anchorkit.data import DataLike, Dataset, as_dataset, require_images
from anchorkit.errors import choose
from anchorkit.files import PathLike
from anchorkit.inference.detector import Detector
from anchorkit.inference.selection import EVALUATION_THRESHOLD
from anchorkit.metrics import Metrics, coco_metrics
from anchorkit.metrics.classes import match_classes, renumber
from anchorkit.network import Model

PROTOCOLS = {"coco": coco_metrics}


def evaluate(
    model: PathLike | Model | Detector,
    data: DataLike,
    *,
    split: str | None = None,
    protocol: str = "coco",
    skip_bad: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Metrics:
    """Detect at a threshold of 0.001 in every image, then score by the protocol.

    Given a path, `data` is read at its validation split. `progress` is told the share that is done.
    """
    choose(protocol, PROTOCOLS, "protocol")
    detector = model if isinstance(model, Detector) else Detector(model)
    dataset = as_dataset(data, split, skip_bad=skip_bad, purpose="val")
    return measure(detector, require_images(dataset, skip_bad=skip_bad), protocol.lower(), progress)


def measure(
    detector: Detector,
    dataset: Dataset,
    protocol: str = "coco",
    progress: Callable[[float], None] | None = None,
) -> Metrics:
    """`evaluate`, for a dataset whose images are known to be readable."""
    class_ids = match_classes(detector.names, dataset)
    found = []
    for image in dataset.images:
        assert image.path is not None
        found.append(renumber(detector(image.path, threshold=EVALUATION_THRESHOLD), class_ids))
        if progress:
            progress(len(found) / len(dataset))
    return PROTOCOLS[protocol](dataset, found)
