"""Matplotlib figures as inline SVG. They hold no text of the user's: that stays in the page's HTML."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from anchorkit.geometry import Floats

# From Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#D55E00", "#009E73", "#CC79A7", "#E69F00", "#0072B2", "#56B4E9")
_DENSITY = LinearSegmentedColormap.from_list("density", ["#cfe0f0", "#0b3c6b"])
_MARKERS = "osD^vP"


def new_axes(x_label: str, y_label: str, size: tuple[float, float] = (5.6, 3.8)) -> Axes:
    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb", linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def to_svg(axes: Axes) -> Markup:
    figure = axes.figure
    text = io.StringIO()
    assert isinstance(figure, Figure)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "anchorkit"}):
        figure.savefig(
            text, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def shapes_axes(wh_px: Floats, anchors: Mapping[str, Floats]) -> Axes:
    """Draw the density of box shapes on log axes, under each named group of anchors."""
    axes = new_axes("width in input pixels", "height in input pixels", (5.6, 5.0))
    sides = np.concatenate(
        [np.percentile(wh_px, [0.05, 100]), *(group.ravel() for group in anchors.values())]
    )
    limits = sides.min() / 1.3, sides.max() * 1.3
    edges = np.geomspace(*limits, 71)
    counts, _, _ = np.histogram2d(wh_px[:, 1], wh_px[:, 0], bins=(edges, edges))
    norm = LogNorm(1, max(2, counts.max()))
    axes.pcolormesh(edges, edges, np.ma.masked_equal(counts, 0), cmap=_DENSITY, norm=norm, rasterized=True)
    for index, (label, group) in enumerate(anchors.items()):
        colour = COLOURS[index % len(COLOURS)]
        marker = _MARKERS[index % len(_MARKERS)]
        axes.scatter(
            group[:, 0], group[:, 1], 70, colour, marker=marker, edgecolors="white", label=label, zorder=3
        )
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits, aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(base=2))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.tick_params(which="minor", length=0)
    axes.legend(loc="upper left", edgecolor="white", framealpha=0.95)
    return axes


def loss_chart(epochs: Sequence[float], terms: Mapping[str, Sequence[float]]) -> Markup:
    """Draw each term of the loss, as means over about a hundred stretches of steps."""
    axes = new_axes("epoch", "loss")

    def smoothed(values: Sequence[float]) -> list[float]:
        return [part.mean() for part in np.array_split(np.array(values), min(100, len(values)))]

    for colour, (label, values) in zip(COLOURS, terms.items(), strict=False):
        axes.plot(smoothed(epochs), smoothed(values), ".-", markersize=2, color=colour, label=label)
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False)
    return to_svg(axes)


def map_chart(epochs: Sequence[float], curves: Mapping[str, Sequence[float]]) -> Markup:
    axes = new_axes("epoch", "mAP")
    for colour, (label, values) in zip(COLOURS, curves.items(), strict=False):
        axes.plot(epochs, values, "o-", color=colour, label=label, clip_on=False)
    axes.set(xlim=(0, None), ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return to_svg(axes)


def darknet_chart(losses: Mapping[int, float], maps: Mapping[int, float]) -> bytes:
    """Return a PNG of the average loss, and any mAP, by iteration."""
    axes = new_axes("iteration", "average loss", (8, 6))
    picture = io.BytesIO()
    axes.plot(list(losses), list(losses.values()), color=COLOURS[4])
    axes.set_yscale("log")
    if maps:
        right = axes.twinx()
        right.plot(list(maps), list(maps.values()), "o-", color=COLOURS[0], clip_on=False)
        right.set(ylabel="mAP", ylim=(0, 1))
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(picture, format="png")
    return picture.getvalue()
