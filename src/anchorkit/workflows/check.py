"""Looking a dataset over, and comparing its labels with a model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from anchorkit.claims import job
from anchorkit.data import Dataset
from anchorkit.data.checks import Checkup, check_source
from anchorkit.data.reading import is_unfinished
from anchorkit.errors import AnchorkitError, counted, muted, notices
from anchorkit.evaluation.classes import match_classes, missed_classes, model_classes
from anchorkit.evaluation.suspects import LEAST_PREDICTION, Suspect, rank_suspects
from anchorkit.files import PathLike, check_output, write_file
from anchorkit.inference.detector import Detector
from anchorkit.inference.measuring_options import CheckOptions
from anchorkit.inference.scoring import detect_all
from anchorkit.options import documents
from anchorkit.progress import Listener, reported_to, tracked


@dataclass(frozen=True)
class Findings(Checkup):
    """What `check_labels` found.

    Attributes:
        suspects: The places where the model disagrees with the labels, with the likeliest faults first.
            It is empty without a model.
    """

    suspects: tuple[Suspect, ...] = ()


@job()
@documents(CheckOptions)
def check_labels(
    path: PathLike, split: str | None = None, *, progress: Listener | None = None, **options: Any
) -> Findings:
    """Find every problem in a dataset. Each image is decoded, and nothing in the dataset is changed.

    Args:
        path: The dataset's folder, file or zip.
        split: The one split to check. By default all are checked, and compared with each other.
        progress: A function that is told the share of the images that is done.
        **options: The fields of `CheckOptions`, which are named like the command's options.

    Returns:
        The numbers of `images` and `boxes`, the boxes in each of the `classes`, and the `problems`.
        With a `model`, the `suspects` too.

    Example:
        >>> checkup = anchorkit.check_labels("runs/demo/data", model="runs/demo/run")
        >>> checkup.errors
        0
        >>> likeliest = [(one.image.name, one.kind, one.box) for one in checkup.suspects[:10]]
    """
    chosen = CheckOptions.parse(split=split, **options)
    if chosen.report:
        check_output(chosen.report, ".html", chosen.overwrite)
    if chosen.model is None and chosen.for_detector():
        raise AnchorkitError(f"--{min(chosen.for_detector())} is for a model", "Give --model too.")
    source, splits = chosen.open(path, "all")
    detector = None if chosen.model is None else Detector(chosen.model, **chosen.for_detector())
    decoding = 0.5 if detector else 1.0  # its share of the work
    with reported_to(progress and (lambda done: progress(decoding * done))):
        checkup, sound = check_source(source, splits)
    with reported_to(progress and (lambda done: progress(decoding + (1 - decoding) * done))):
        findings = Findings(**vars(checkup), suspects=_suspects(detector, sound) if detector else ())
    if chosen.report:
        from anchorkit.report.check_page import check_page

        page = check_page(checkup, source.path, sound, detector.name if detector else None, findings.suspects)
        write_file(Path(chosen.report), page)
    return findings


def _suspects(detector: Detector, dataset: Dataset) -> tuple[Suspect, ...]:
    """Images without labels count as background where `train` takes them so, and are otherwise left out."""
    if is_unfinished(dataset):
        notices.info(
            f"Not compared with the model: {counted(int(dataset.unlabelled.sum()), 'unlabelled image')}."
        )
        dataset = dataset.select_images(~dataset.unlabelled)
    dataset = dataset.cleaned(crowds=True)
    with muted():
        class_ids = model_classes(detector.names, dataset)
    known = np.isin(dataset.class_ids, class_ids)
    if not known.any():
        match_classes(detector.names, dataset)  # It explains which classes are lacking.
    if lacking := missed_classes(class_ids, dataset):
        notices.warning(f"Not compared, since the model lacks them: {', '.join(map(repr, lacking[:10]))}.")
    found = detect_all(detector, dataset.select_boxes(known), LEAST_PREDICTION)
    excused = replace(dataset, crowd=dataset.crowd | ~known)
    return rank_suspects(excused, list(tracked(found, "detecting", slow=True, total=len(dataset))))
