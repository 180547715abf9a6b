"""The mAP of a model, or of saved detections, on a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anchorkit.data import DataLike, Dataset, require_images
from anchorkit.data.names import read_names
from anchorkit.data.reading import settle_unlabelled, warn_of_leak
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.evaluation import PROTOCOLS, Metrics
from anchorkit.evaluation.coco import COCO_LIMIT
from anchorkit.evaluation.diagnosis import Diagnosis, diagnose
from anchorkit.evaluation.metrics import most_in_an_image, most_of_a_class, without_repeats
from anchorkit.evaluation.saved.coco import coco_results
from anchorkit.evaluation.saved.reading import read_detections
from anchorkit.evaluation.saved.text import COLUMNS
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.geometry import Detections
from anchorkit.inference.measuring_options import EVALUATION_LIMIT, EvaluateOptions, SavedOptions
from anchorkit.models import ModelLike
from anchorkit.options import documents
from anchorkit.progress import Listener, reported_to, tracked

if TYPE_CHECKING:
    from anchorkit.inference.detector import Detector


@dataclass(frozen=True, repr=False)
class Evaluation(Metrics):
    """The scores, with what they came from.

    Attributes:
        dataset: The labels that were counted.
        detections: One `Detections` an image, in the dataset's classes.
        model: The name of the model, or of the saved detections.
        inputs: The files that the scores came from, which no output may replace.
    """

    dataset: Dataset
    detections: Sequence[Detections]
    model: str
    inputs: tuple[Path, ...] = ()

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The curves, the best threshold, the confusions and the worst images."""
        return diagnose(self.dataset, self.detections, self.protocol)

    @property
    def classes_without_truths(self) -> list[str]:
        """The classes that have no true box. Only the darknet protocol counts them in the mean, as 0."""
        return [name for name in self.dataset.names if not self.truths.get(name)]

    def write_report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a self-contained page of the scores, curves, confusions and worst images.

        Args:
            path: An `.html` file.
            overwrite: Whether to replace the file if it exists.

        Example:
            >>> anchorkit.evaluate("runs/demo/run", "runs/demo/data").write_report("eval.html")
        """
        from anchorkit.report.eval_page import eval_page

        check_output(path, ".html", overwrite, inputs=self.inputs)
        write_file(
            Path(path), eval_page(self, self.model, self.dataset, self.diagnosis, self.classes_without_truths)
        )

    def write_results(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the detections as COCO results.

        Args:
            path: A `.json` file.
            overwrite: Whether to replace the file if it exists. Labels are never replaced.

        Example:
            >>> anchorkit.evaluate("runs/demo/run", "runs/demo/data").write_results("results.json")
        """
        from anchorkit.data.formats import is_json_labels

        check_output(path, ".json", overwrite, inputs=self.inputs)
        if is_json_labels(Path(path)):
            raise AnchorkitError("the output would replace labels", "Write to another path.", Path(path))
        write_file(Path(path), coco_results(self.dataset, self.detections))

    def __repr__(self) -> str:
        return f"<Evaluation: {self.protocol}, map50 {self.map50:.4f}, {self.images} images>"


@documents(EvaluateOptions)
def evaluate(
    model: "ModelLike | Detector", data: DataLike, *, progress: Listener | None = None, **options: Any
) -> Evaluation:
    """Measure a model's mAP: detect at a threshold of 0.001 in every image, then score by the protocol.

    Args:
        model: A name, a run folder, a cfg, an export, a `Model` or a `Detector`. That keeps its own options,
            apart from its threshold.
        data: A dataset, or its path. By default the validation split is read.
        progress: A function that is told the share of the images that is done.
        **options: The fields of `EvaluateOptions`, which are named like the command's options.

    Returns:
        The evaluation, with its `map50`, `map`, `classes` and `diagnosis`.

    Example:
        >>> scores = anchorkit.evaluate("runs/demo/run", "runs/demo/data", protocol="voc12")
        >>> list(scores.classes)
        ['disc', 'pillar', 'wedge']
    """
    from anchorkit.inference.detector import Detector
    from anchorkit.inference.scoring import detect_all, evaluation_selection

    chosen = EvaluateOptions.parse(**options)
    protocol = choose(chosen.protocol, PROTOCOLS, "protocol")
    written = chosen.dataset(data, "val")
    if not isinstance(model, Detector):
        detector = Detector(model, images=len(written), **chosen.for_detector())
    elif chosen.for_detector():
        raise AnchorkitError("a Detector has its own options", f"Give it {', '.join(chosen.for_detector())}.")
    else:
        detector = model
    dataset = require_images(_to_score(written, chosen.unlabelled), skip_bad=chosen.skip_bad)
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
    with reported_to(progress):
        found = list(tracked(detect_all(detector, dataset), "detecting", slow=True, total=len(dataset)))
    return _scored(dataset, found, protocol, detector.name, written.files)


@documents(SavedOptions)
def evaluate_detections(detections: PathLike, data: DataLike, **options: Any) -> Evaluation:
    """Score the detections that any tool has saved. It needs no images where the labels give their sizes.

    Args:
        detections: A results file, or a folder of them.
        data: A dataset, or its path. By default the validation split is read.
        **options: The fields of `SavedOptions`, which are named like the command's options. Where the files
            do not show what their class numbers mean, `numbering` is `from-0`, `from-1`, `coco` for COCO's
            ids from 1 to 90, `ids` for the labels' category ids, or `names` for digits that are names.

    Returns:
        The evaluation, with its `map50`, `map`, `classes` and `diagnosis`.

    Example:
        >>> anchorkit.evaluate("runs/demo/run", "runs/demo/data").write_results("saved.json")
        >>> scores = anchorkit.evaluate_detections("saved.json", "runs/demo/data")
    """
    chosen = SavedOptions.parse(**options)
    protocol = choose(chosen.protocol, PROTOCOLS, "protocol")
    written = chosen.dataset(data, "val")
    dataset = _to_score(written, chosen.unlabelled)
    notices.info(f"{len(dataset):,} images ({dataset.split}), with the detections as saved.")
    listed = None if chosen.names is None else read_names(Path(chosen.names))
    path = Path(detections)
    found = read_detections(path, dataset, chosen.detections_format, listed, chosen.numbering)
    saved = path.glob("*.json") if path.is_dir() and chosen.detections_format not in COLUMNS else [path]
    return _scored(dataset, found, protocol, path.resolve().name, [*written.files, *saved])


def _to_score(written: Dataset, unlabelled: str | None) -> Dataset:
    """Return the images and labels that count, and warn if any of those images are also for training."""
    dataset = without_repeats(settle_unlabelled(written, unlabelled))
    warn_of_leak(dataset)
    return dataset


def _scored(
    dataset: Dataset, found: Sequence[Detections], protocol: str, model: str, inputs: Iterable[Path]
) -> Evaluation:
    if protocol == "coco" and (most := most_of_a_class(dataset)) > COCO_LIMIT:
        notices.warning(
            f"An image has {most:,} true boxes of one class, so COCO's limit of {COCO_LIMIT} is raised: "
            "every detection counts."
        )
    elif protocol == "coco":
        notices.info(f"COCO counts {COCO_LIMIT} detections an image and class.")
    metrics = PROTOCOLS[protocol](dataset, found)
    named = [replace(one, names=dataset.names) for one in found]
    return Evaluation(**vars(metrics), dataset=dataset, detections=named, model=model, inputs=tuple(inputs))
