"""The mAP of a model, or of saved detections, on a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.data import DataLike, Dataset, as_dataset, require_images
from anchorkit.data.names import read_names
from anchorkit.errors import choose
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import Detections
from anchorkit.inference.selection import EVALUATION_THRESHOLD
from anchorkit.metrics import PROTOCOLS, Metrics
from anchorkit.metrics.classes import match_classes, renumber
from anchorkit.metrics.diagnosis import Diagnosis, diagnose
from anchorkit.network import Model
from anchorkit.results import read_detections
from anchorkit.results.json_files import coco_results

if TYPE_CHECKING:
    from anchorkit.inference.detector import Detector

Progress = Callable[[float], None]


@dataclass(frozen=True, repr=False)
class Evaluation(Metrics):
    """The scores, with what they came from: one `Detections` an image, in the dataset's classes."""

    dataset: Dataset
    detections: Sequence[Detections]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.dataset, self.detections, self.protocol)

    def write_report(self, path: PathLike, *, overwrite: bool = False) -> None:
        from anchorkit.report.eval_page import eval_page

        check_output(path, ".html", overwrite)
        write_file(Path(path), eval_page(self, self.dataset, self.diagnosis))

    def write_results(self, path: PathLike, *, overwrite: bool = False) -> None:
        """The detections as a COCO results file."""
        check_output(path, ".json", overwrite)
        write_file(Path(path), coco_results(self.dataset, self.detections))

    def __repr__(self) -> str:
        return f"<Evaluation: {self.protocol}, map50 {self.map50:.4f}, {self.images} images>"


def evaluate(
    model: "PathLike | Model | Detector",
    data: DataLike,
    *,
    split: str | None = None,
    protocol: str = "coco",
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Detect at a threshold of 0.001 in every image, then score by the protocol.

    Given a path, `data` is read at its validation split. `progress` is told the share that is done.
    """
    from anchorkit.inference.detector import Detector

    protocol = choose(protocol, PROTOCOLS, "protocol")
    detector = model if isinstance(model, Detector) else Detector(model)
    dataset = require_images(as_dataset(data, split, skip_bad=skip_bad, purpose="val"), skip_bad=skip_bad)
    return _scored(dataset, _detect_all(detector, dataset, progress), protocol)


def evaluate_detections(
    detections: PathLike,
    data: DataLike,
    *,
    split: str | None = None,
    protocol: str = "coco",
    detections_format: str | None = None,
    names: PathLike | None = None,
    skip_bad: bool = False,
) -> Evaluation:
    """Score the detections that any tool has saved. It needs no images where the labels give their sizes."""
    protocol = choose(protocol, PROTOCOLS, "protocol")
    dataset = as_dataset(data, split, skip_bad=skip_bad, purpose="val")
    listed = None if names is None else read_names(Path(names))
    return _scored(dataset, read_detections(Path(detections), dataset, detections_format, listed), protocol)


def measure(detector: "Detector", dataset: Dataset) -> Metrics:
    """COCO mAP on a dataset whose images are known to be readable."""
    return PROTOCOLS["coco"](dataset, _detect_all(detector, dataset, None))


def _detect_all(detector: "Detector", dataset: Dataset, progress: Progress | None) -> list[Detections]:
    class_ids = match_classes(detector.names, dataset)
    found = []
    for one in detector.stream(
        [image.path or "" for image in dataset.images], threshold=EVALUATION_THRESHOLD
    ):
        found.append(renumber(one, class_ids))
        if progress:
            progress(len(found) / len(dataset))
    return found


def _scored(dataset: Dataset, found: Sequence[Detections], protocol: str) -> Evaluation:
    return Evaluation(**vars(PROTOCOLS[protocol](dataset, found)), dataset=dataset, detections=found)
