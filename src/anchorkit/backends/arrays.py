"""The arithmetic of the box formulas in NumPy."""

from collections.abc import Sequence

import numpy as np

from anchorkit.geometry import Floats

_LARGEST_EXPONENT = 80  # e^x stays finite in float32


class NumpyArithmetic:
    def constant(self, values: Floats) -> Floats:
        return values

    def sigmoid(self, x: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-x, _LARGEST_EXPONENT)))

    def exp(self, x: Floats) -> Floats:
        return np.exp(x)

    def at_most(self, x: Floats, limit: float) -> Floats:
        return np.minimum(x, limit)

    def softmax(self, x: Floats, axis: int) -> Floats:
        powers = np.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)

    def concat(self, parts: Sequence[Floats], axis: int) -> Floats:
        return np.concatenate(parts, axis)

    def slice(self, x: Floats, axis: int, start: int, stop: int) -> Floats:
        return x.swapaxes(0, axis)[start:stop].swapaxes(0, axis)
