"""Telling what YOLO rows of more than five values hold.

A box may be followed by keypoints, a score and a track id. A polygon or an oriented box is a list of points,
which a score and a track id may follow too. No single row says which it is, so many rows are judged together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Bools, Floats

_EDGE_SLACK = 0.02  # of the image, by which a box may overhang it
_KEYPOINT_REACH = 0.6  # of a box's sides from its centre, so a little beyond its edge
_FURTHEST_REACH = 0.7  # the same, beyond which even one row is not taken for keypoints
_POINT_WIDTHS = (2, 3)  # the values of one keypoint
_FEW_POINTS = 8  # more keypoints than this, taken as an outline, nearly always cross
_ENOUGH_SIGNS = 7  # of order in a few rows, such as one convex pentagon or two convex quadrilaterals
_ENOUGH_ROWS = 5  # for a pattern in all of them to be no accident
_MAX_POINTS = 200  # more than any skeleton has, and few enough to test every pair of edges


class Layout(NamedTuple):
    """`polygons` says whether long rows are outlines. If so, `extras` values follow the points of each."""

    polygons: bool
    extras: int = 0


BOXES = Layout(False)


def find_layout(rows: Sequence[Floats], mixed: bool) -> Layout:
    """Judge a dataset's long rows, and raise an AnchorkitError if they could be read in two ways.

    Args:
        rows: Each row's values after its class, five or more.
        mixed: Whether the dataset has plain boxes too.
    """
    long = [row for row in rows if len(row) > 5]
    if not long:
        if _share([_is_box(row[1:]) for row in rows]) == 1 and _share([_is_box(row) for row in rows]) < 0.8:
            raise AnchorkitError(
                "the rows have six values, and the boxes fit their images only if the second is a score",
                "Move the score to the end of each row, or remove it.",
            )
        return BOXES
    if _share([_has_visibility_flags(row) or _is_tracked_box(row) for row in long]) > 0.9:
        return BOXES
    outlines = outline_layout(long, mixed)
    return outlines if _are_outlines(long, outlines.extras, mixed) else BOXES


def outline_layout(rows: Sequence[Floats], mixed: bool) -> Layout:
    """Count the values that follow the points in rows that are known to be outlines.

    If they are `mixed` with plain boxes, the dataset has no scores, and a row of odd length is a slip,
    such as two rows on one line.
    """
    if mixed:
        return Layout(True)
    long = [row for row in rows if len(row) > 5]
    if long and all(len(row) % 2 for row in long):
        return Layout(True, 1)
    tracked = all(row[-1].is_integer() and len(row) > 7 for row in long) and any(row[-1] > 1 for row in long)
    return Layout(True, 2 if tracked else 0)


def _are_outlines(rows: Sequence[Floats], extras: int, mixed: bool) -> bool:
    """Weigh the signs of keypoints against those of polygons.

    Keypoints lie in the box that the first four values make, but so does a small polygon near the top left
    of an image. So the rows must also be unlikely outlines to be read as keypoints.
    """
    shapes = [row[: (len(row) - extras) // 2 * 2].reshape(-1, 2) for row in rows]
    if any(len(points) > _MAX_POINTS for points in shapes) or all(map(_is_parallelogram, shapes)):
        return True
    # All skeletons of a dataset have one length, where outlines seldom do.
    varied = mixed or max(map(len, rows)) - min(map(len, rows)) > 2
    judge = _judge_many if len(rows) >= _ENOUGH_ROWS else _judge_few
    if (verdict := judge(rows, shapes, varied)) is None:
        raise AnchorkitError(
            f"rows of {len(rows[0]) + 1} values could be polygons, or boxes with keypoints",
            "Say which in the dataset's data.yaml: `task: segment` for polygons, "
            "or for keypoints their count and the values of each, such as `kpt_shape: [17, 3]`.",
        )
    return verdict


def _judge_many(rows: Sequence[Floats], shapes: Sequence[Floats], varied: bool) -> bool | None:
    """Whether the rows are outlines, by what most of them show. None means that both readings fit."""
    posed = _share(list(map(_holds_keypoints, rows)))
    unlikely = _share([_is_jumbled(points) or _second_point_strays(points) for points in shapes])
    if posed >= 0.8 and unlikely >= 0.5:
        return False
    if varied:
        return True
    if posed < 0.5:
        return None if _are_tangles_after_boxes(rows, shapes) else True
    # Points in no order seldom make a convex shape, or a long path that never crosses itself.
    corners = len(shapes[0])
    orderly = corners > 5 or (corners > 3 and all(map(_is_convex, shapes)))
    return True if (orderly or posed < 0.9) and unlikely < 0.25 else None


def _judge_few(rows: Sequence[Floats], shapes: Sequence[Floats], varied: bool) -> bool | None:
    """Like `_judge_many`, but a pattern in so few rows may be chance, so one reading must be ruled out."""
    if all(map(_holds_keypoints, rows)) and _share(list(map(_is_no_outline, shapes))) >= 0.5:
        return False
    if varied:
        return True
    if _share(list(map(_may_hold_keypoints, rows))) <= 0.5:
        return None if _are_tangles_after_boxes(rows, shapes) else True
    if any(map(_crosses_itself, shapes)):
        return None
    return True if sum(map(_signs_of_order, shapes)) >= _ENOUGH_SIGNS else None


def _signs_of_order(points: Floats) -> int:
    """Any three points make an outline. Each further one is a sign, and a stronger one in a convex shape.

    A box's sides or a hidden keypoint lie far from the rest, and so make short shapes orderly by chance.
    """
    has_far_point = _second_point_strays(points) or not points.any(axis=1).all()
    if has_far_point and len(points) <= _FEW_POINTS:
        return 0
    return (len(points) - 3) * (4 if _is_convex(points) else 1)


def _are_tangles_after_boxes(rows: Sequence[Floats], shapes: Sequence[Floats]) -> bool:
    """Long tangles after sound boxes may be keypoints that lie outside their boxes."""
    tangled = len(shapes[0]) > 4 and _share(list(map(_crosses_itself, shapes))) > 0.5
    return tangled and _share(list(map(_is_box, rows))) >= 0.5


def _is_jumbled(points: Floats) -> bool:
    return _crosses_itself(points) or _surround_the_first(points)


def _is_no_outline(points: Floats) -> bool:
    """A far second point may be the tip of a convex shape, and a long outline may have a bay at its start."""
    if len(points) > _FEW_POINTS:
        return _crosses_itself(points)
    return _is_jumbled(points) or (_second_point_strays(points) and not _is_convex(points))


def _second_point_strays(points: Floats) -> bool:
    """Read as a point, a box's width and height mostly lie outside the box."""
    return not _inside(points[1:2], points.ravel()).all()


def _surround_the_first(points: Floats) -> bool:
    """Whether later points lie on all sides of the first, as keypoints do around a box's centre."""
    across, down = ((points[2:] - points[0]) * points[1, ::-1]).T
    angles = np.sort(np.arctan2(down, across))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < 0.75 * np.pi)


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else 0


def _is_box(row: Floats) -> bool:
    """Whether the first four values are the centre and sides of a box inside the image."""
    centre, sides = row[:2], row[2:4]
    return bool((sides > 0).all() and (np.abs(centre - 0.5) + sides / 2 <= 0.5 + _EDGE_SLACK).all())


def _inside(points: Floats, row: Floats, reach: float = _KEYPOINT_REACH) -> Bools:
    return np.asarray((np.abs(points - row[:2]) <= reach * row[2:4]).all(axis=1))


def _keypoints(row: Floats, width: int) -> Floats:
    """The values after the box, `width` to a point. A score and a track id may be left over."""
    return row[4 : 4 + (len(row) - 4) // width * width].reshape(-1, width)


def _has_visibility_flags(row: Floats) -> bool:
    """Whether every third value after the box is 0, 1 or 2, which points on an image's edge can mimic."""
    flags = _keypoints(row, 3)[:, 2]
    if not len(flags) or not np.isin(flags, (0, 1, 2)).all():
        return False
    return len(flags) > 3 or (len(flags) > 1 and 2 in flags) or _is_box(row)


def _is_tracked_box(row: Floats) -> bool:
    """Whether a row is a box with a score and a track id, in either order."""
    ids = [value for value in row[4:] if value.is_integer()] if len(row) == 6 else []
    return bool(ids) and (max(ids) > 1 or _is_box(row))


def _may_hold_keypoints(row: Floats) -> bool:
    """Allow keypoints further from their box, but prefer a reading that leaves no value over."""
    exact = [width for width in _POINT_WIDTHS if (len(row) - 4) % width == 0]
    return _holds_keypoints(row, _FURTHEST_REACH, exact or _POINT_WIDTHS)


def _holds_keypoints(
    row: Floats, reach: float = _KEYPOINT_REACH, widths: Sequence[int] = _POINT_WIDTHS
) -> bool:
    """Whether a row is a box with most of the points after it inside. Hidden keypoints are at 0, 0."""
    if not _is_box(row):
        return False
    for width in widths:
        points = _keypoints(row, width)[:, :2]
        seen = points[(points > 0).any(axis=1) & (points < 2).all(axis=1)]
        if len(points) and (not len(seen) or _inside(seen, row, reach).mean() >= 0.75):
            return True
    return False


def _is_parallelogram(points: Floats) -> bool:
    """An oriented box stays a parallelogram when its corners become fractions of the image."""
    return len(points) == 4 and np.allclose(points[0] + points[2], points[1] + points[3], rtol=0, atol=1e-3)


def _turns(points: Floats) -> Floats:
    """For edge i and point j of a closed outline, a number whose sign is the side that the point lies on."""
    edges = np.roll(points, -1, axis=0) - points
    offsets = points[None] - points[:, None]
    return np.asarray((edges[:, None, 0] * offsets[..., 1] - edges[:, None, 1] * offsets[..., 0]).round(12))


def _crosses_itself(points: Floats) -> bool:
    turns = _turns(points)
    straddles = turns * np.roll(turns, -1, axis=1) < 0
    return bool((straddles & straddles.T).any())


def _is_convex(points: Floats) -> bool:
    turns = _turns(points)
    return bool((turns > 0).any() != (turns < 0).any())
