"""The page that `anchorkit eval --report` writes."""

from contextlib import suppress

from anchorkit.data import Dataset
from anchorkit.errors import AnchorkitError
from anchorkit.evaluation import Metrics
from anchorkit.evaluation.diagnosis import RECALLS, Diagnosis, Mistakes
from anchorkit.geometry import Boxes, Detections
from anchorkit.media.draw import draw_detections
from anchorkit.media.images import read_image, shrink
from anchorkit.report.page import picture_url, render

_MATRIX_CLASSES = 20  # beyond this a matrix cannot be read, and the commonest confusions are listed
_MOST_CURVES = 200  # beyond this, only the classes with the lowest AP are drawn
_PICTURE_SIDE = 640
_MISSED, _FALSE = (255, 193, 7), (255, 120, 120)


def eval_page(metrics: Metrics, dataset: Dataset, diagnosis: Diagnosis) -> str:
    involved = {name for pair in diagnosis.confusion for name in pair}
    classes = [name for name in dataset.names if name in involved]
    drawn = set(sorted(diagnosis.curves, key=metrics.classes.__getitem__)[:_MOST_CURVES])
    return render(
        "eval.html",
        title=f"Evaluation on {dataset.source.path.resolve().name}" if dataset.source else "Evaluation",
        metrics=metrics,
        split=dataset.split,
        diagnosis=diagnosis,
        curves={
            name: " ".join(
                f"{100 * recall:.0f},{100 - 100 * value:.1f}"
                for recall, value in zip(RECALLS, curve, strict=True)
            )
            for name, curve in diagnosis.curves.items()
            if name in drawn
        },
        undrawn=[name for name in diagnosis.curves if name not in drawn],
        without_truths=metrics.without_truths(dataset.names),
        matrix=[*classes, None] if len(classes) <= _MATRIX_CLASSES else None,
        confusions=[(*pair, count) for pair, count in diagnosis.confusion.items() if pair[0] != pair[1]][:50],
        worst=[(dataset.images[one.image_id].name, one, _picture(dataset, one)) for one in diagnosis.worst],
    )


def _picture(dataset: Dataset, mistakes: Mistakes) -> str | None:
    path, missed, false = dataset.images[mistakes.image_id].path, mistakes.missed, mistakes.false
    with suppress(AnchorkitError):  # saved detections need no images
        if path:
            image = read_image(path)
            small = shrink(image, _PICTURE_SIDE)
            scale = len(small) / len(image)
            small = draw_detections(
                small, Detections(false.xyxy * scale, false.class_ids, false.scores), dataset.names, _FALSE
            )
            return picture_url(
                draw_detections(small, Boxes(missed.xyxy * scale, missed.class_ids), dataset.names, _MISSED)
            )
    return None
