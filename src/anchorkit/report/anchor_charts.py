"""Charts of anchors: their regions, their true sizes, and the curve against k."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from anchorkit.anchors.curve import CurvePoint
from anchorkit.anchors.kmeans import DISTANCES, Distance
from anchorkit.geometry import Floats, Size
from anchorkit.report.charts import COLOURS, new_axes, shapes_axes


def regions_axes(
    wh_px: Floats, groups: Mapping[str, Floats], distance: Distance = DISTANCES["kmeans"]
) -> Axes:
    """The density of box shapes, with the border of the region in which each anchor is the nearest."""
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
    """Each anchor as a rectangle, centred in the network's input."""
    axes = new_axes("input pixels", "", (5.6, 5.0))
    axes.grid(visible=False)
    centre = np.divide(size, 2)
    axes.add_patch(Rectangle((0, 0), *size, color="#f1f3f5"))
    for index, group in enumerate(groups.values()):
        for wh in group:
            colour = COLOURS[index % len(COLOURS)]
            axes.add_patch(
                Rectangle(tuple(centre - wh / 2), *wh, fill=False, edgecolor=colour, linewidth=1.3)
            )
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
