"""Detection in overlapping windows of a large image, so that small objects are not shrunk away."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Bools, Detections, Floats, Ints, Pixels, Size
from anchorkit.geometry.boxes import iou_of
from anchorkit.geometry.detections import concatenate
from anchorkit.geometry.neighbours import touching_pairs
from anchorkit.inference.options import Selection
from anchorkit.media.images import GREY, size_of

MAX_WINDOWS = 20_000
_EDGE = 0.02  # a box this share of a window from its edge may go on past it


@dataclass(frozen=True)
class Tiling:
    """Windows of `size` source pixels, each sharing at least the share `overlap` with the next."""

    size: Size
    overlap: float

    def windows(self, source: Size) -> Ints:
        """Return the W×4 corners of the windows, which are evenly spread."""
        spare = np.maximum(np.subtract(source, self.size), 0)
        counts = 1 + np.ceil(spare / np.multiply(self.size, 1 - self.overlap)).astype(np.int64)
        if counts.prod() > MAX_WINDOWS:
            message = f"an image of {source} has {counts.prod():,} tiles of {self.size}, over {MAX_WINDOWS:,}"
            raise AnchorkitError(message, "Give a larger --tile-size.")
        starts = [np.linspace(0, end, count).round() for end, count in zip(spare, counts, strict=True)]
        low = np.stack(np.meshgrid(*starts), -1).reshape(-1, 2).astype(np.int64)
        return np.hstack([low, np.minimum(low + self.size, source)])

    def detect(
        self, image: Pixels, detect: Callable[[Pixels], Detections], selection: Selection
    ) -> Detections:
        """Merge each window's detections with those in the whole image that are larger than the overlap."""
        source = size_of(image)
        whole = detect(image)
        windows = self.windows(source)
        if len(windows) == 1:
            return whole
        large = np.any(whole.xyxy[:, 2:] - whole.xyxy[:, :2] > np.multiply(self.size, self.overlap), axis=1)
        parts = [*(self._in_window(image, window, detect) for window in windows), whole.select(large)]
        views = np.vstack([windows, [0, 0, *source]])
        owners = np.repeat(np.arange(len(views)), list(map(len, parts)))
        found = concatenate(parts)
        inner = views[owners] != views[-1]
        cut = (inner & (np.abs(found.xyxy - views[owners]) <= _EDGE * np.tile(self.size, 2))).any(axis=1)
        return _merge(found, views, owners, cut, selection)

    def _in_window(self, image: Pixels, window: Ints, detect: Callable[[Pixels], Detections]) -> Detections:
        x0, y0, x1, y1 = window.tolist()
        picture = image[y0:y1, x0:x1]
        if size_of(picture) != self.size:  # a narrow image is padded, to keep its scale
            borders = (0, self.size.height - (y1 - y0)), (0, self.size.width - (x1 - x0)), (0, 0)
            picture = np.pad(picture, borders, constant_values=GREY)
        found = detect(picture)
        xyxy = _within(found.xyxy + np.array([x0, y0, x0, y0]), window)
        return replace(found, xyxy=xyxy).select(np.all(xyxy[:, 2:] > xyxy[:, :2], axis=1))


def _merge(found: Detections, views: Ints, owners: Ints, cut: Bools, selection: Selection) -> Detections:
    """Two boxes of a class are one object if they agree where their two views overlap.

    Of those, the best uncut box is kept. Failing one, the cut ones are joined.
    """
    duplicates = _duplicates(found, views, owners, selection)
    xyxy = found.xyxy.copy()
    free = [True] * len(found)
    kept = []
    for leader in np.lexsort((-found.scores, cut)).tolist():
        if not free[leader]:
            continue
        kept.append(leader)
        free[leader] = False
        parts = [leader]
        for part in parts:  # The list grows, since an object that is cut may run through many windows.
            for duplicate in duplicates.get(part, ()):
                if free[duplicate] and cut[leader]:
                    parts.append(duplicate)
                free[duplicate] = False
        if len(parts) > 1:
            joined = found.xyxy[parts]
            xyxy[leader] = *joined[:, :2].min(axis=0), *joined[:, 2:].max(axis=0)
    order = np.array(kept, np.int64)
    return replace(found, xyxy=xyxy).select(order[np.argsort(-found.scores[order], kind="stable")])


def _duplicates(found: Detections, views: Ints, owners: Ints, selection: Selection) -> dict[int, list[int]]:
    """Map each box to other views' boxes that overlap it too much, in the part that both views see."""
    duplicates: dict[int, list[int]] = {}
    rivalries = selection.rivalries(found.class_ids)
    for rows, others in touching_pairs(found.xyxy, rivalries, found.xyxy, rivalries):
        apart = owners[rows] != owners[others]
        rows, others = rows[apart], others[apart]
        common = _within(views[owners[others]], views[owners[rows]])
        same = iou_of(_within(found.xyxy[rows], common), _within(found.xyxy[others], common)) > selection.iou
        for row, other in zip(rows[same].tolist(), others[same].tolist(), strict=True):
            duplicates.setdefault(row, []).append(other)
    return duplicates


def _within(xyxy: Floats | Ints, frames: Floats | Ints) -> Floats:
    return np.clip(xyxy, frames[..., [0, 1, 0, 1]], frames[..., [2, 3, 2, 3]]).astype(np.float64)
