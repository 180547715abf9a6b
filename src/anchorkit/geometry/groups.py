"""Connected components."""

import numpy as np

from anchorkit.geometry.arrays import Ints


def joined(groups: Ints, first: Ints, second: Ints) -> Ints:
    """Join the groups of each pair of items. `groups` gives each item the first member of its group."""
    groups = groups.copy()
    while (apart := groups[first] != groups[second]).any():
        first, second = first[apart], second[apart]
        lower, higher = np.sort([groups[first], groups[second]], axis=0)
        np.minimum.at(groups, higher, lower)
        while (groups[groups] != groups).any():
            groups = groups[groups]
    return groups
