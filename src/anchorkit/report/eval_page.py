"""The page that `anchorkit eval --report` writes."""

from contextlib import suppress
from dataclasses import replace

from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError
from anchorkit.evaluation import Metrics
from anchorkit.evaluation.diagnosis import RECALLS, Diagnosis, ImageErrors
from anchorkit.geometry import Floats
from anchorkit.media.draw import draw_detections
from anchorkit.media.images import shrink
from anchorkit.media.reduced import read_reduced
from anchorkit.report.page import picture_url, render

_MATRIX_CLASSES = 20  # beyond this a matrix cannot be read, and the commonest confusions are listed
_MOST_CURVES = 200  # beyond this, only the classes with the lowest AP are drawn
_PICTURE_SIDE = 640
_MISSED = (255, 193, 7)
_FALSE = (255, 120, 120)


def eval_page(
    metrics: Metrics, model: str, dataset: Dataset, diagnosis: Diagnosis, without_truths: list[str]
) -> str:
    """Return the page as HTML. `without_truths` names the classes that have no true box."""
    involved = {name for pair in diagnosis.confusion for name in pair}
    classes = [name for name in dataset.names if name in involved]
    drawn = set(sorted(diagnosis.curves, key=metrics.classes.__getitem__)[:_MOST_CURVES])
    return render(
        "eval.html",
        title=f"Evaluation of {model} on {dataset.name}",
        metrics=metrics,
        split=dataset.split,
        diagnosis=diagnosis,
        curves={name: _polyline(curve) for name, curve in diagnosis.curves.items() if name in drawn},
        undrawn=[name for name in diagnosis.curves if name not in drawn],
        without_truths=without_truths,
        matrix=[*classes, None] if len(classes) <= _MATRIX_CLASSES else None,
        confusions=[(*pair, count) for pair, count in diagnosis.confusion.items() if pair[0] != pair[1]][:50],
        worst=[(dataset.images[one.image_id].name, one, _picture(dataset, one)) for one in diagnosis.worst],
    )


def _polyline(precisions: Floats) -> str:
    """Return a precision-recall curve as SVG points in a square of side 100."""
    return " ".join(f"{100 * x:.0f},{100 - 100 * y:.1f}" for x, y in zip(RECALLS, precisions, strict=True))


def _picture(dataset: Dataset, errors: ImageErrors) -> str | None:
    """Return the image with its errors drawn, or None if it cannot be read: saved detections need none."""
    with suppress(AnchorkitError):
        if path := dataset.images[errors.image_id].path:
            image, source = read_reduced(path, _PICTURE_SIDE)
            small = shrink(image, _PICTURE_SIDE)
            scale = len(small) / source.height
            for boxes, colour in ((errors.false, _FALSE), (errors.missed, _MISSED)):
                small = draw_detections(small, replace(boxes, xyxy=boxes.xyxy * scale), dataset.names, colour)
            return picture_url(small)
    return None
