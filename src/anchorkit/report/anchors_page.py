"""The page that `anchorkit anchors --report` writes, and its charts."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from anchorkit.anchors.design import CurvePoint
from anchorkit.anchors.objectives import IOU
from anchorkit.anchors.optimiser import FINE_BINS
from anchorkit.anchors.search import DISTANCES, Distance, kmeans_rounds
from anchorkit.anchors.study import Study
from anchorkit.geometry import Floats, Size, shape_iou
from anchorkit.report.charts import COLOURS, new_axes, shapes_axes, to_svg
from anchorkit.report.page import Crop, crop_urls, render

_WORST = 12
_DOTS = 700
_ROUNDS_SHOWN = 24


def anchors_page(study: Study, seed: int) -> str:
    dataset = study.population.dataset
    anchors = study.anchors
    assert dataset is not None
    groups = {f"stride {head.stride:g}": anchors.shapes[list(head.mask)] for head in study.load.heads}
    return render(
        "anchors.html",
        title=f"Anchors for {study.target.name} on {dataset.name}",
        study=study,
        classes=sorted(study.score.by_class, key=lambda name: study.score.by_class[name].mean_iou),
        regions_chart=to_svg(regions_axes(study.population.wh, groups)),
        scale_chart=to_svg(to_scale_axes(groups, anchors.resize.size)),
        curve_chart=to_svg(curve_axes(study.curve, len(anchors))),
        worst=_worst_fitted(study),
        steps=_clustering_steps(study, seed),
    )


def _worst_fitted(study: Study) -> list[dict[str, object]]:
    dataset = study.population.dataset
    wh = study.population.wh
    assert dataset is not None
    iou = IOU.best(wh, study.anchors.shapes)
    boxes = []
    rows = np.argsort(iou, kind="stable")[:_WORST]
    entries = [dataset.images[number] for number in dataset.image_ids[rows]]
    urls = crop_urls([Crop(entry.path, box) for entry, box in zip(entries, dataset.xyxy[rows], strict=True)])
    for row, entry, url in zip(rows, entries, urls, strict=True):
        where = f"{entry.file.name}:{dataset.lines[row]}" if dataset.lines[row] else entry.file.name
        name = dataset.names[dataset.class_ids[row]]
        shape = "{:.1f} × {:.1f}".format(*wh[row])
        boxes.append(
            {"image": entry.name, "where": where, "name": name, "shape": shape, "iou": iou[row], "url": url}
        )
    return boxes


def _clustering_steps(study: Study, seed: int) -> dict[str, object]:
    """Return the frames that show YOLOv2's k-means round by round, and then the new anchors."""
    shapes = study.population.shapes
    rng = np.random.default_rng(seed)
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


def regions_axes(
    wh_px: Floats, groups: Mapping[str, Floats], distance: Distance = DISTANCES["kmeans"]
) -> Axes:
    """Draw the density of box shapes, with the border of the region in which each anchor is the nearest."""
    axes = shapes_axes(wh_px, groups)
    anchors = np.unique(np.vstack(list(groups.values())), axis=0)
    sides = np.geomspace(*axes.get_xlim(), 200)
    apart = distance(np.stack(np.meshgrid(sides, sides), axis=2).reshape(-1, 2), anchors)
    for index in range(len(anchors) if len(anchors) > 1 else 0):
        lead = (np.delete(apart, index, axis=1).min(axis=1) - apart[:, index]).reshape(len(sides), -1)
        if lead.min() < 0 < lead.max():
            axes.contour(sides, sides, lead, [0], colors="#56606e", linewidths=0.6)
    return axes


def to_scale_axes(groups: Mapping[str, Floats], size: Size) -> Axes:
    """Draw each anchor as a rectangle, centred in the network's input."""
    axes = new_axes("input pixels", "", (5.6, 5.0))
    axes.grid(visible=False)
    centre = np.divide(size, 2)
    axes.add_patch(Rectangle((0, 0), *size, color="#f1f3f5"))
    for index, group in enumerate(groups.values()):
        colour = COLOURS[index % len(COLOURS)]
        for wh in group:
            corner = tuple(centre - wh / 2)
            axes.add_patch(Rectangle(corner, *wh, fill=False, edgecolor=colour, linewidth=1.3))
    reach = np.maximum(centre, np.vstack(list(groups.values())).max(axis=0) / 2) * 1.02
    low, high = centre - reach, centre + reach
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    return axes


def curve_axes(points: Sequence[CurvePoint], chosen: int) -> Axes:
    axes = new_axes("anchors (k)", "mean IoU")
    axes.plot([point.k for point in points], [point.mean_iou for point in points], "o-", color=COLOURS[4])
    for point in (point for point in points if point.k == chosen):
        axes.plot(point.k, point.mean_iou, "o", color=COLOURS[0], markersize=11)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes
