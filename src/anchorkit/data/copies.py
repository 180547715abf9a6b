"""Finding images that are byte-identical, whatever their names."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from anchorkit.geometry import Ints

_SAMPLE_BYTES = 4096


def copy_groups(paths: Iterable[Path]) -> list[list[Path]]:
    """Group the files that have the same content. A file without a copy is in no group."""
    return _identical(paths, lambda group: len(group) > 1)


def first_copies(paths: Sequence[Path | None]) -> Ints:
    """Return, for each path, the index of the first that has its content. A None is like no other."""
    leaders = {path: group[0] for group in copy_groups(filter(None, paths)) for path in group}
    firsts: dict[Path, int] = {}
    places = [
        firsts.setdefault(leaders.get(path, path), place) if path else place
        for place, path in enumerate(paths)
    ]
    return np.array(places, np.int64)


def shared_files(first: Iterable[Path], second: Iterable[Path]) -> list[Path]:
    """Return the files of `second` whose content is also in `first`, in their order."""
    ours = set(first)
    theirs = dict.fromkeys(second)
    groups = _identical(
        ours | theirs.keys(), lambda group: not ours.isdisjoint(group) and not theirs.keys().isdisjoint(group)
    )
    shared = {path for group in groups for path in group}
    return [path for path in theirs if path in shared]


def _identical(paths: Iterable[Path], matters: Callable[[list[Path]], bool]) -> list[list[Path]]:
    """Split the files by ever dearer tests, so that only likely copies are read in full."""
    tests: tuple[Callable[[Path], Hashable], ...] = (os.path.getsize, _middle, _digest)
    groups = [list(dict.fromkeys(paths))]
    for test in tests:
        groups = [part for group in groups for part in _split(group, test) if matters(part)]
    return groups


def _split(paths: list[Path], test: Callable[[Path], Hashable]) -> Iterable[list[Path]]:
    parts = defaultdict(list)
    for path in paths:
        try:
            outcome = test(path)
        except OSError:
            continue  # whoever decodes the image reports it
        parts[outcome].append(path)
    return parts.values()


def _middle(path: Path) -> bytes:
    """Hash a piece from the middle, because one camera's files all start alike."""
    with path.open("rb") as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        return hashlib.sha256(file.read(_SAMPLE_BYTES)).digest()


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
