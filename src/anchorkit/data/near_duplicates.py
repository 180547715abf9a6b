"""Finding images that look the same, although their files differ, in n log n time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Ints
from anchorkit.geometry.groups import joined
from anchorkit.media.likeness import FINGERPRINT_LENGTH, NEAR_DUPLICATE, fingerprint
from anchorkit.media.reduced import read_reduced
from anchorkit.process import decoding_threads, ordered_map
from anchorkit.progress import tracked

_ROUNDS = 48
_NEIGHBOURS = 8
_PLANES = 32
_BLOCK = 4096  # fingerprints that are compared at once, which keeps them in the processor's cache
_LEAST_SIDE = 128


def read_fingerprints(paths: Sequence[Path], text: str) -> Iterator[Floats | AnchorkitError]:
    """Decode each image, and yield its fingerprint or its error. `text` is shown with the progress."""

    def read(path: Path) -> Floats | AnchorkitError:
        try:
            return fingerprint(read_reduced(path, _LEAST_SIDE).pixels)
        except AnchorkitError as error:
            return error

    outcomes = ordered_map(read, paths, decoding_threads())
    return tracked(outcomes, text, slow=True, total=len(paths))


def near_duplicate_groups(outcomes: Sequence[Floats | AnchorkitError]) -> Ints:
    """Return each image's group, as the index of its first member, for what `read_fingerprints` gave.

    Two images are in one group if a chain of near-duplicates joins them. An unreadable one is alone.

    Each round sorts the fingerprints by the sides of some random planes that they lie on (Charikar,
    "Similarity estimation techniques from rounding algorithms", 2002), and compares each with the next few.
    Like ones are seldom parted by a plane, so some round almost surely brings them together.
    """
    vectors = np.zeros((len(outcomes), FINGERPRINT_LENGTH), np.float32)
    for row, outcome in enumerate(outcomes):
        if not isinstance(outcome, AnchorkitError):
            vectors[row] = outcome
    rng = np.random.default_rng(0)
    groups: Ints = np.arange(len(vectors))
    for _ in range(_ROUNDS):
        sides = vectors @ rng.standard_normal((FINGERPRINT_LENGTH, _PLANES), np.float32) > 0
        order = np.packbits(sides, axis=1).view(">u4").ravel().argsort(kind="stable")
        if pairs := list(_like_neighbours(vectors, order)):
            groups = joined(groups, *np.hstack(pairs))
    return groups


def _like_neighbours(vectors: Floats, order: Ints) -> Iterator[Ints]:
    """Yield 2×P indices of the near-duplicates that lie close together in `order`."""
    for start in range(0, len(order), _BLOCK):
        rows = order[start : start + _BLOCK + _NEIGHBOURS]
        block = vectors[rows]
        for step in range(1, _NEIGHBOURS + 1):
            places = np.flatnonzero(np.einsum("ij,ij->i", block[:-step], block[step:]) >= NEAR_DUPLICATE)
            yield np.stack([rows[places], rows[places + step]])
