"""The page that `anchorkit check --report` writes."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import batched
from pathlib import Path

import numpy as np

from anchorkit.data import Dataset
from anchorkit.data.checks import Checkup
from anchorkit.errors import AnchorkitError, Problem
from anchorkit.evaluation.suspects import Suspect
from anchorkit.media.images import shrink
from anchorkit.media.reduced import read_reduced
from anchorkit.report.page import CLOSE_UP_SIDE, Crop, crop_urls, picture_url, render

_LISTED, _DRAWN = 200, 24  # problems of each kind
_SUSPECTS = 300
_EXAMPLES = 6  # labels of each class, or fewer if that would make over `_MOST_EXAMPLES`
_MOST_EXAMPLES = 480
_LABEL = "#FFB000"
_PREDICTION = "#00B4FF"


def check_page(
    checkup: Checkup, path: Path, sound: Dataset, model: str | None, suspects: Sequence[Suspect]
) -> str:
    """Return the page as HTML. `sound` has the images without errors, and `model` is a name or None."""
    groups = [
        {
            "severity": severity,
            "kind": kind,
            "count": sum(problem.count for problem in problems),
            "remedies": list(dict.fromkeys(problem.remedy for problem in problems if problem.remedy)),
            "listed": problems[:_LISTED],
            "drawn": [(urls, problem) for problem in problems[:_DRAWN] if (urls := _pictures(problem))],
        }
        for (severity, kind), problems in checkup.by_kind.items()
    ]
    shown = suspects[:_SUSPECTS]
    crops = crop_urls([crop for suspect in shown for crop in _side_by_side(suspect)])
    return render(
        "check.html",
        title=f"Check of {path.resolve().name}" + (f" against {model}" if model else ""),
        checkup=checkup,
        groups=groups,
        model=model,
        suspects=list(zip(shown, batched(crops, 2, strict=True), strict=True)),
        suspect_count=len(suspects),
        colours={"label": _LABEL, "prediction": _PREDICTION},
        examples=_examples(sound.cleaned()),
    )


def _pictures(problem: Problem) -> list[str]:
    """Return a faulty box, or a pair of near-duplicates."""
    if problem.box:
        return list(filter(None, crop_urls([Crop(problem.image, np.array(problem.box))])))
    with suppress(AnchorkitError):
        if problem.image:
            pair = problem.file, problem.image
            return [
                picture_url(shrink(read_reduced(path, CLOSE_UP_SIDE).pixels, CLOSE_UP_SIDE)) for path in pair
            ]
    return []


def _side_by_side(suspect: Suspect) -> list[Crop]:
    """Return one crop twice: with the label, and with the prediction."""
    label = suspect.label
    prediction = suspect.prediction
    boxes = np.array([suspect.box, prediction.box if prediction else suspect.box])
    outlines = [_LABEL if label else None, None], [None, _PREDICTION if prediction else None]
    return [Crop(suspect.image, boxes, colours) for colours in outlines]


def _examples(dataset: Dataset) -> dict[str, list[tuple[str, str | None]]]:
    """Return the image's name and a close-up for a few labels of each class, spread over the dataset."""
    classes = np.unique(dataset.class_ids)[:_MOST_EXAMPLES]
    count = min(_EXAMPLES, _MOST_EXAMPLES // max(1, len(classes)))
    rows = []
    for class_id in classes:
        own = np.flatnonzero(dataset.class_ids == class_id)
        rows += [part[len(part) // 2] for part in np.array_split(own, min(count, len(own)))]

    images = [dataset.images[number] for number in dataset.image_ids[rows]]
    urls = crop_urls(
        [Crop(one.path, dataset.xyxy[row], [_LABEL]) for one, row in zip(images, rows, strict=True)]
    )
    examples: dict[str, list[tuple[str, str | None]]] = {}
    for row, image, url in zip(rows, images, urls, strict=True):
        examples.setdefault(dataset.names[dataset.class_ids[row]], []).append((image.name, url))
    return examples
