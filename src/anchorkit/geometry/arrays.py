"""Names for the kinds of array that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # height × width × 3, RGB


def freeze_arrays(record: object) -> None:
    """Make every array in a frozen dataclass read-only, leaving the caller's own arrays writable."""
    for name, value in vars(record).items():
        if isinstance(value, np.ndarray):
            view = value.view()
            view.flags.writeable = False
            object.__setattr__(record, name, view)
