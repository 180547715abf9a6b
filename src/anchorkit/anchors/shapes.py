"""Box shapes as weighted points."""

from typing import NamedTuple

import numpy as np

from anchorkit.geometry import Floats, shape_iou

_CHUNK = 16_384  # keeps the shapes × anchors matrix in cache, and memory flat


class Shapes(NamedTuple):
    """n×2 widths and heights, and n weights that sum to 1."""

    wh: Floats
    weights: Floats

    @classmethod
    def distinct(cls, wh: Floats) -> "Shapes":
        """Each shape once, sorted, so that nothing later depends on the order of the boxes."""
        # Sides are differences of corners, so equal shapes can differ in their last bits.
        rounded = np.ascontiguousarray(np.maximum(wh, 1e-6), dtype=np.float32)
        keys, counts = np.unique(rounded.view(np.int64), return_counts=True)
        return cls(keys.view(np.float32).reshape(-1, 2).astype(np.float64), counts / len(wh))

    def binned(self, most: int) -> "Shapes":
        """At most `most` points: the weighted centres of cells on a grid over log width and log height."""
        if len(self.wh) <= most:
            return self
        logs = np.log(self.wh).T
        low, span = logs.min(axis=1, keepdims=True), np.ptp(logs, axis=1).max()
        across = 8 * np.sqrt(most)
        while True:
            column, row = ((logs - low) * (across / span)).astype(np.int64)
            cells = row * (int(across) + 1) + column
            mass = np.bincount(cells, self.weights).astype(np.float64, copy=False)
            used = np.flatnonzero(mass)
            if len(used) <= most:
                centres = [np.bincount(cells, self.weights * side)[used] / mass[used] for side in logs]
                return Shapes(np.exp(np.column_stack(centres)), mass[used])
            across *= min(0.95, np.sqrt(most / len(used)))


def best_iou(wh: Floats, anchors: Floats) -> Floats:
    """Each of n shapes' highest IoU with any anchor, centres aligned."""
    chunks = [
        shape_iou(anchors, wh[start : start + _CHUNK]).max(axis=0) for start in range(0, len(wh), _CHUNK)
    ]
    return np.concatenate(chunks) if chunks else np.empty(0)


def by_area(anchors: Floats) -> Floats:
    return anchors[np.lexsort((anchors[:, 0], anchors.prod(axis=1)))]
