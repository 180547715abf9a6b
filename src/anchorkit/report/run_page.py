"""A training run's `report.html`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from anchorkit.anchors.objectives import IOU
from anchorkit.data import Dataset
from anchorkit.evaluation import Metrics
from anchorkit.inference.detector import Detector
from anchorkit.media.draw import draw_detections
from anchorkit.media.images import shrink
from anchorkit.media.reduced import read_reduced
from anchorkit.network import Model
from anchorkit.network.cfg import format_pairs
from anchorkit.report.charts import loss_chart, map_chart, shapes_axes, to_svg
from anchorkit.report.page import picture_url, render

_SAMPLES = 6
_SAMPLE_SIDE = 640


def run_page(
    *,
    title: str,
    facts: Mapping[str, str],
    model: Model,
    detector: Detector,
    training: Dataset,
    measured: Dataset,
    held_out: bool,
    metrics: Metrics,
    epochs: Sequence[float],
    losses: Mapping[str, Sequence[float]],
    checks: Sequence[Sequence[float]],
) -> str:
    """Return a training run's report as HTML.

    `metrics` are the final ones on `measured`, which is `held_out` or else a sample of `training`. Each of
    `checks` is an epoch, with AP50 and AP then.
    """
    wh_px = training.shapes(model.resize)
    heads = [(f"stride {head.stride[0]:g}", head.anchors) for head in model.network.heads]
    when, map50, map_all = zip(*checks, strict=True)
    return render(
        "run.html",
        title=title,
        facts=facts,
        metrics=metrics,
        held_out=held_out,
        split=measured.split,
        checked_images=len(measured),
        mean_iou=IOU.best(wh_px, model.anchors.shapes).mean(),
        boxes=len(wh_px),
        heads=[(label, format_pairs(anchors, 1)) for label, anchors in heads],
        shapes_chart=to_svg(shapes_axes(wh_px, dict(heads))),
        loss_chart=loss_chart(epochs, losses),
        map_chart=map_chart(when, {"IoU 0.5": map50, "IoU 0.5 to 0.95": map_all}),
        threshold=detector.selection.threshold,
        samples=_samples(detector, measured.sample(_SAMPLES)),
    )


def _samples(detector: Detector, dataset: Dataset) -> list[dict[str, object]]:
    samples: list[dict[str, object]] = []
    for index, entry in enumerate(dataset.images):
        found = detector(dataset.path_of(index))
        pixels, source = read_reduced(dataset.path_of(index), _SAMPLE_SIDE)
        small = shrink(pixels, _SAMPLE_SIDE)
        scaled = replace(found, xyxy=found.xyxy * len(small) / source.height)
        url = picture_url(draw_detections(small, scaled, detector.names))
        samples.append(
            {"name": entry.name, "url": url, "found": len(found), "labelled": len(dataset.boxes(index))}
        )
    return samples
