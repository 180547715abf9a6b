"""The page that `anchorkit anchors --report` writes."""

import numpy as np

from anchorkit.anchors.kmeans import DISTANCES, kmeans_rounds
from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.optimiser import FINE_BINS
from anchorkit.anchors.study import Study
from anchorkit.geometry import shape_iou
from anchorkit.report.anchor_charts import curve_axes, regions_axes, to_scale_axes
from anchorkit.report.charts import to_svg
from anchorkit.report.page import box_url, render

_WORST = 12
_DOTS, _ROUNDS_SHOWN = 700, 24


def anchors_page(study: Study, seed: int) -> str:
    dataset, anchors = study.population.dataset, study.anchors
    assert dataset is not None
    groups = {f"stride {head.stride:g}": anchors.shapes[list(head.mask)] for head in study.load.heads}
    return render(
        "anchors.html",
        title=f"Anchors for {dataset.source.path.resolve().name}" if dataset.source else "Anchors",
        study=study,
        classes=sorted(study.score.by_class, key=lambda name: study.score.by_class[name].mean_iou),
        regions_chart=to_svg(regions_axes(study.population.wh, groups)),
        scale_chart=to_svg(to_scale_axes(groups, anchors.resize.size)),
        curve_chart=to_svg(curve_axes(study.curve, len(anchors))),
        worst=_worst_fitted(study),
        steps=_clustering_steps(study, seed),
    )


def _worst_fitted(study: Study) -> list[dict[str, object]]:
    dataset, wh = study.population.dataset, study.population.wh
    assert dataset is not None
    iou = IOU.best(wh, study.anchors.shapes)
    boxes = []
    for row in np.argsort(iou, kind="stable")[:_WORST]:
        entry = dataset.images[dataset.image_ids[row]]
        url = box_url(entry.path, dataset.xyxy[row])
        where = f"{entry.file.name}:{dataset.lines[row]}" if dataset.lines[row] else entry.file.name
        name, shape = dataset.names[dataset.class_ids[row]], "{:.1f} × {:.1f}".format(*wh[row])
        boxes.append(
            {"image": entry.name, "where": where, "name": name, "shape": shape, "iou": iou[row], "url": url}
        )
    return boxes


def _clustering_steps(study: Study, seed: int) -> dict[str, object]:
    """YOLOv2's k-means round by round, and then the new anchors, over a sample of the boxes."""
    shapes, rng = study.population.shapes, np.random.default_rng(seed)
    binned = shapes.binned(FINE_BINS)
    rounds = list(kmeans_rounds(binned, min(len(study.anchors), len(binned.wh)), rng, DISTANCES["kmeans"]))
    dots = shapes.wh[np.unique(rng.choice(len(shapes.wh), _DOTS, p=shapes.weights))]
    shown = np.unique(np.geomspace(1, len(rounds), _ROUNDS_SHOWN).round().astype(int)) - 1
    frames = [
        (f"Round {number}: each centre has moved to the mean of its boxes", rounds[number])
        if number
        else ("Start: the centres are boxes drawn at random", rounds[0])
        for number in shown
    ]
    frames.append(("The new anchors", study.anchors.shapes))
    return {
        "dots": dots.round(3).tolist(),
        "frames": [
            {
                "caption": f"{caption}. Mean IoU {IOU.mean(shapes, centres):.2%}.",
                "centres": centres.round(3).tolist(),
                "owners": shape_iou(dots, centres).argmax(axis=1).tolist(),
            }
            for caption, centres in frames
        ],
    }
