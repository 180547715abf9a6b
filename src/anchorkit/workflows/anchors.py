"""Designing, scoring and bounding anchors."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from anchorkit.anchors.ceiling import prove_ceiling
from anchorkit.anchors.curve import choose_k, curve
from anchorkit.anchors.design import design, target_for_k
from anchorkit.anchors.population import Population
from anchorkit.anchors.request import BoxesLike, BoxOptions, DesignOptions, gather, settle
from anchorkit.anchors.scoring import AnchorScore, score
from anchorkit.anchors.search import Search
from anchorkit.anchors.stock import parse_anchors
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors, Resize, SizeLike


def design_anchors(data: BoxesLike, k: int | str | None = None, **options: Unpack[DesignOptions]) -> Anchors:
    """k anchors for a dataset, its path, or an N×2 array of box sizes in input pixels.

    k may be `"auto"`. Without it, a target or cfg gives its own, and otherwise it is 5.
    """
    brief = settle(data, options)
    count = parse_k(k, brief.target.k)
    if count is None:
        count, _ = choose_k(curve(brief.population, brief.target, brief.search, brief.sharing, brief.classes))
    return design(brief.population, target_for_k(brief.target, count), count, brief.search, brief.sharing)


def score_anchors(
    data: BoxesLike,
    anchors: Anchors | ArrayLike,
    *,
    size: SizeLike | None = None,
    resize: str | None = None,
    **options: Unpack[BoxOptions],
) -> AnchorScore:
    """How well anchors in input pixels fit, given as pairs or text. `Anchors` bring their own geometry."""
    if not isinstance(anchors, Anchors):
        anchors = Anchors(parse_anchors(anchors) if isinstance(anchors, str) else np.asarray(anchors))
    geometry = anchors.resize.override(size, resize)
    return score(gather(data, geometry, options), Anchors(anchors.shapes, geometry))


def anchor_ceiling(
    data: BoxesLike,
    k: int,
    *,
    size: SizeLike | None = None,
    resize: str | None = None,
    **options: Unpack[BoxOptions],
) -> float:
    """A proved bound: no k anchors have a higher mean IoU on these boxes."""
    return ceiling_of(gather(data, Resize().override(size, resize), options), k)


def ceiling_of(population: Population, k: int) -> float:
    shapes = population.shapes
    return 1.0 if k >= len(shapes.wh) else prove_ceiling(shapes, Search()(shapes, k))


def parse_k(k: int | str | None, default: int) -> int | None:
    """None for `auto`."""
    text = str(default if k is None else k).strip().lower()
    if text != "auto" and not (text.removeprefix("-").isdecimal() and len(text) < 10):
        raise AnchorkitError(f"k is {k!r}", "Give a whole number, or auto.")
    return None if text == "auto" else int(text)
