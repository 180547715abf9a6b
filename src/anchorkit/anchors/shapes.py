"""Box shapes as weighted points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anchorkit.geometry import Bools, Floats, Ints

_FINEST = 1_500  # cells across the grid


class Shapes(NamedTuple):
    """n×2 widths and heights, and n weights that sum to 1."""

    wh: Floats
    weights: Floats

    @classmethod
    def distinct(cls, wh: Floats) -> "Shapes":
        """Return each shape once, sorted, so that nothing later depends on the order of the boxes."""
        keys, counts = np.unique(_keys(wh), return_counts=True)
        return cls(_shapes(keys), counts / len(wh))

    @classmethod
    def merged(cls, parts: Sequence["Shapes"]) -> "Shapes":
        """Return all the parts' shapes, with each part weighing the same."""
        if len(parts) == 1:
            return parts[0]
        keys, owners = np.unique(np.concatenate([_keys(part.wh) for part in parts]), return_inverse=True)
        weights = np.bincount(owners, np.concatenate([part.weights for part in parts]))
        return cls(_shapes(keys), weights / len(parts))

    def zoomed(self, zooms: Sequence[float], most_wh: Floats | float = np.inf) -> "Shapes":
        return Shapes.merged([Shapes(np.minimum(self.wh * zoom, most_wh), self.weights) for zoom in zooms])

    def select(self, keep: Bools) -> "Shapes":
        return Shapes(self.wh[keep], self.weights[keep] / (self.weights[keep].sum() or 1))

    def binned(self, most: int) -> "Shapes":
        return self.bins(most)[0]

    def bins(self, most: int) -> tuple["Shapes", Ints]:
        """Return at most `most` points, and the index of the one that stands for each shape.

        They are the weighted centres of cells on a grid over log width and log height.
        """
        if len(self.wh) <= most:
            return self, np.arange(len(self.wh))
        logs = np.log(np.ascontiguousarray(self.wh.T))
        low = logs.min(axis=1, keepdims=True)
        span = np.ptp(logs, axis=1).max()
        across = min(2 * np.sqrt(most), _FINEST)
        growing = True
        while True:
            column, row = ((logs - low) * (across / span)).astype(np.int64)
            cells = row * (int(across) + 1) + column
            mass = np.bincount(cells, self.weights).astype(np.float64, copy=False)
            used = np.flatnonzero(mass)
            growing &= len(used) < most / 2 and across < _FINEST
            if growing:  # a few outliers must not leave the rest in a handful of cells
                across = min(across * np.sqrt(most / len(used)), _FINEST)
            elif len(used) > most:
                across *= min(0.95, np.sqrt(most / len(used)))
            else:
                centres = [np.bincount(cells, self.weights * side)[used] / mass[used] for side in logs]
                return Shapes(np.exp(np.column_stack(centres)), mass[used]), (np.cumsum(mass > 0) - 1)[cells]


def sizes_of(wh: Floats) -> Floats:
    """Return the square root of each shape's area."""
    return np.sqrt(wh[:, 0] * wh[:, 1])


def by_area(anchors: Floats) -> Ints:
    """Return the indices that sort anchors by rising area."""
    return np.lexsort((anchors[:, 0], anchors.prod(axis=1)))


def _keys(wh: Floats) -> Ints:
    """Pack each shape in an integer. Rounding to float32 hides the noise from subtracting corners."""
    return np.ascontiguousarray(np.clip(wh, 1e-6, 1e9), dtype=np.float32).view(np.int64).ravel()


def _shapes(keys: Ints) -> Floats:
    return keys.view(np.float32).reshape(-1, 2).astype(np.float64)
