"""The mAP of a model, or of saved detections, on a dataset."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.data import DataLike, Dataset, as_dataset, require_images
from anchorkit.data.names import read_names
from anchorkit.data.reading import settle_unlabelled, warn_of_leak
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.evaluation import PROTOCOLS, Metrics
from anchorkit.evaluation.coco import COCO_LIMIT
from anchorkit.evaluation.diagnosis import Diagnosis, diagnose
from anchorkit.evaluation.labels import most_in_an_image, most_of_a_class, without_repeats
from anchorkit.evaluation.saved import read_detections
from anchorkit.evaluation.saved.coco import coco_results
from anchorkit.evaluation.saved.text import COLUMNS
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import Detections
from anchorkit.inference.options import EVALUATION_LIMIT
from anchorkit.network import Model

if TYPE_CHECKING:
    from anchorkit.inference.detector import Detector

Progress = Callable[[float], None]


@dataclass(frozen=True, repr=False)
class Evaluation(Metrics):
    """The scores, with what they came from.

    Attributes:
        dataset: The labels that were counted.
        detections: One `Detections` an image, in the dataset's classes.
        inputs: The files that the scores came from, which no output may replace.
    """

    dataset: Dataset
    detections: Sequence[Detections]
    inputs: tuple[Path, ...] = ()

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The curves, the best threshold, the confusions and the worst images."""
        return diagnose(self.dataset, self.detections, self.protocol)

    @property
    def classes_without_truths(self) -> list[str]:
        """The classes that have no true box. Only the darknet protocol counts them in the mean, as 0."""
        return self.without_truths(self.dataset.names)

    def write_report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a self-contained page to `path`, an `.html` file that may exist only with `overwrite`."""
        from anchorkit.report.eval_page import eval_page

        check_output(path, ".html", overwrite, inputs=self.inputs)
        write_file(Path(path), eval_page(self, self.dataset, self.diagnosis))

    def write_results(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the detections as COCO results to `path`, a `.json` that may exist only with `overwrite`."""
        from anchorkit.data.formats import is_json_labels

        check_output(path, ".json", overwrite, inputs=self.inputs)
        if is_json_labels(Path(path)):
            raise AnchorkitError("the output would replace labels", "Write to another path.", Path(path))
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
    unlabelled: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Detect at a threshold of 0.001 in every image, then score by the protocol.

    Args:
        model: A run folder, a cfg, an export, a `Model` or a `Detector`. Unless the detector has its own
            `max_detections`, the best 300 in an image are kept, or more if the images are crowded.
        data: A dataset, or its path.
        split: The split to read from a path. By default it is the validation split.
        protocol: `coco`, `voc07`, `voc12` or `darknet`.
        skip_bad: Leave out the images that have errors, instead of raising the first.
        unlabelled: `skip` or `background`, for images without a label file. It is needed when they are
            over a fifth of the split.
        progress: A function that is told the share of the images that is done.
    """
    from anchorkit.inference.detector import Detector
    from anchorkit.inference.scoring import detect_all, evaluation_selection

    protocol = choose(protocol, PROTOCOLS, "protocol")
    detector = model if isinstance(model, Detector) else Detector(model)
    written = as_dataset(data, split, skip_bad=skip_bad, purpose="val")
    dataset = require_images(_to_score(written, unlabelled), skip_bad=skip_bad)
    selection = evaluation_selection(detector, dataset)
    notices.info(
        f"{len(dataset):,} images ({dataset.split}) at {detector}. "
        f"Scores over {selection.threshold}, at most {selection.max_detections:,} an image."
    )
    if (most := most_in_an_image(dataset)) > (detector.selection.max_detections or EVALUATION_LIMIT):
        outcome = (
            f"the usual limit of {EVALUATION_LIMIT} detections is raised to {selection.max_detections:,}"
            if detector.selection.max_detections is None
            else f"--max-detections {selection.max_detections} loses some"
        )
        notices.warning(f"An image has {most:,} true boxes, so {outcome}.")
    return _scored(dataset, detect_all(detector, dataset, progress), protocol, written.files)


def evaluate_detections(
    detections: PathLike,
    data: DataLike,
    *,
    split: str | None = None,
    protocol: str = "coco",
    detections_format: str | None = None,
    names: PathLike | None = None,
    numbering: str | None = None,
    skip_bad: bool = False,
    unlabelled: str | None = None,
) -> Evaluation:
    """Score the detections that any tool has saved. It needs no images where the labels give their sizes.

    Args:
        detections: A results file, or a folder of them.
        data: A dataset, or its path.
        split: The split to read from a path. By default it is the validation split.
        protocol: `coco`, `voc07`, `voc12` or `darknet`.
        detections_format: The columns of a text file an image: `xyxy`, `xywh`, `cxcywh` or `yolo`.
        names: A file that lists the detector's classes, for detections that only number them.
        numbering: What those numbers mean, where the files do not show it: `from-0`, `from-1`, `coco` for
            COCO's ids from 1 to 90, `ids` for the labels' category ids, or `names` for digits that are names.
        skip_bad: Leave out the images that have errors, instead of raising the first.
        unlabelled: `skip` or `background`, for images without a label file. It is needed when they are
            over a fifth of the split.
    """
    protocol = choose(protocol, PROTOCOLS, "protocol")
    written = as_dataset(data, split, skip_bad=skip_bad, purpose="val")
    dataset = _to_score(written, unlabelled)
    notices.info(f"{len(dataset):,} images ({dataset.split}), with the detections as saved.")
    listed = None if names is None else read_names(Path(names))
    path = Path(detections)
    found = read_detections(path, dataset, detections_format, listed, numbering)
    saved = path.glob("*.json") if path.is_dir() and detections_format not in COLUMNS else [path]
    return _scored(dataset, found, protocol, [*written.files, *saved])


def _to_score(written: Dataset, unlabelled: str | None) -> Dataset:
    """The images and labels that count, with a warning if any of those images are also for training."""
    dataset = without_repeats(settle_unlabelled(written, unlabelled))
    warn_of_leak(dataset)
    return dataset


def _scored(
    dataset: Dataset, found: Sequence[Detections], protocol: str, inputs: Iterable[Path]
) -> Evaluation:
    if protocol == "coco" and (most := most_of_a_class(dataset)) > COCO_LIMIT:
        notices.warning(
            f"An image has {most:,} true boxes of one class, so COCO's limit of {COCO_LIMIT} is raised: "
            "every detection counts."
        )
    elif protocol == "coco":
        notices.info(f"COCO counts {COCO_LIMIT} detections an image and class.")
    metrics = PROTOCOLS[protocol](dataset, found)
    return Evaluation(**vars(metrics), dataset=dataset, detections=found, inputs=tuple(inputs))
