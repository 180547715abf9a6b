"""Anchor shapes, with the geometry that gives them their meaning."""

from dataclasses import dataclass, field

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry.arrays import Floats, freeze_arrays
from anchorkit.geometry.resize import Resize


@dataclass(frozen=True, eq=False)
class Anchors:
    """A set of anchors, with the input geometry that they are for.

    Args:
        shapes: k×2 widths and heights, in input pixels.
        resize: The input size, and how images reach it. By default they are stretched to 416x416.
        masks: The indices of each head's anchors, in the order of the heads. It is empty without heads.

    Example:
        >>> anchorkit.Anchors([[32, 64], [96, 48]]).cells().tolist()
        [[1.0, 2.0], [3.0, 1.5]]
    """

    shapes: Floats
    resize: Resize = field(default_factory=Resize)
    masks: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        shapes = np.array(self.shapes, dtype=np.float64)
        if shapes.shape[1:] != (2,) or not shapes.size or not (np.isfinite(shapes) & (shapes > 0)).all():
            raise AnchorkitError("anchors must be pairs of positive numbers", "Give k×2 widths and heights.")
        object.__setattr__(self, "shapes", shapes)
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.shapes)

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Floats:
        return np.array(self.shapes, dtype=dtype, copy=copy)

    def cells(self, stride: float = 32) -> Floats:
        """Return the shapes in grid cells of `stride` pixels, which is the unit of a `[region]` head."""
        return self.shapes / stride
