"""The names of splits, and which to take."""

import re
from collections.abc import Sequence
from pathlib import Path

from anchorkit.errors import AnchorkitError

_STANDARD = re.compile(r"(trainval|train|val|test)(?:ing|id|idation)?(?:[-_ ]?(?:\d{4}|set|data))?")
DEFAULT = "default"  # what CVAT calls data that is not split
UNSPLIT = "unsplit"  # images that lie beside a dataset's splits
_DEFAULTS = {"train": ("train", "trainval"), "val": ("val",)}


def standard_split(name: str) -> str | None:
    """Return `train`, `val`, `trainval` or `test` for a usual spelling, such as `Valid` or `train2017`."""
    match = _STANDARD.fullmatch(name.lower())
    return match[1] if match else None


def split_name(name: str) -> str:
    return standard_split(name) or name.lower()


def split_in(name: str) -> str:
    """Return the split in a name like `train_labels.csv` or `instances_val2017.json`, or an empty string."""
    words = re.split(r"[-_. ]", name)
    return next(filter(None, map(standard_split, words)), DEFAULT if DEFAULT in words else "")


def pick_splits(available: Sequence[str], asked: str | None, purpose: str, path: Path) -> list[str]:
    """Return the splits to read. If none is `asked` for, `purpose` (`train`, `val` or `all`) decides."""
    wanted = purpose if asked is None else split_name(asked)
    if wanted == "all" or (asked is None and len(available) <= 1):
        return list(available)
    for name in _DEFAULTS[purpose] if asked is None else (wanted,):
        if name in available:
            return [name]
    if wanted == "trainval" and {"train", "val"} <= set(available):
        return ["train", "val"]
    remedy = f"Choose with --split: {', '.join(available)} or all." if available else "Leave out --split."
    raise AnchorkitError(f"the data has no {asked or wanted!r} split", remedy, path)


def disjoint_splits(splits: Sequence[str]) -> list[str]:
    """Drop `trainval` if `train` and `val` are both there. Otherwise drop the one that it repeats."""
    if "trainval" not in splits:
        return list(splits)
    repeats = {"trainval"} if {"train", "val"} <= set(splits) else {"train", "val"}
    return [split for split in splits if split not in repeats]
