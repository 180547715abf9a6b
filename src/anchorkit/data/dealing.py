"""Dealing a dataset's images out to new splits, with like images on the same side."""

import numpy as np
from numpy.typing import NDArray

from anchorkit.data.copies import first_copies
from anchorkit.data.dataset import Dataset
from anchorkit.data.near_duplicates import near_duplicate_groups, read_fingerprints
from anchorkit.data.options import ConvertOptions
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.geometry import Ints
from anchorkit.geometry.groups import joined


def deal(dataset: Dataset, options: ConvertOptions) -> dict[str, Dataset]:
    """Return the new splits by name. Each has about its share of the images, and `train` has the rest."""
    shares = options.val_share, options.test_share
    val, test = (max(1, round(share * len(dataset))) if share else 0 for share in shares)
    if val + test >= len(dataset):
        message = f"{counted(len(dataset), 'image')} cannot fill these splits"
        raise AnchorkitError(message, "Give smaller shares.")
    wanted = {"val": val, "test": test}
    copies = first_copies([image.path for image in dataset.images])
    groups = _with_near_duplicates(copies, dataset) if options.group_similar else copies
    if np.array_equal(groups, np.arange(len(dataset))):
        places = np.repeat(["train", "val", "test"], [len(dataset) - val - test, val, test])
        dealt = np.random.default_rng(options.seed).permutation(places)
    else:
        dealt = _deal_groups(groups, wanted, options.seed)
        _tell_of_groups(groups, dealt, wanted)
    return {name: dataset.select_images(dealt == name) for name in ("train", "val", "test") if name in dealt}


def _with_near_duplicates(copies: Ints, dataset: Dataset) -> Ints:
    found = np.flatnonzero([image.path is not None for image in dataset.images])
    alike = near_duplicate_groups(list(read_fingerprints(dataset.image_paths, "comparing images")))
    return joined(copies, found, found[alike])


def _deal_groups(groups: Ints, wanted: dict[str, int], seed: int) -> NDArray[np.str_]:
    """Name each image's split, keeping groups together and coming as near to `wanted` as they allow."""
    members: dict[int, list[int]] = {}
    for number, group in enumerate(groups.tolist()):
        members.setdefault(group, []).append(number)
    waiting = list(members.values())
    np.random.default_rng(seed).shuffle(waiting)
    dealt = np.full(len(groups), "train")
    for name, room in wanted.items():
        if not room:
            continue
        if len(waiting) < 2:
            raise AnchorkitError(
                f"{counted(len(members), 'different image')} cannot fill these splits",
                "Add images that are not copies of these. If they only look alike, as those of a fixed "
                "camera do, pass --no-group-similar.",
            )
        room = max(room, min(map(len, waiting)))
        passed = []
        for group in waiting:
            if len(group) <= room:
                dealt[group] = name
                room -= len(group)
            else:
                passed.append(group)
        waiting = passed
    return dealt


def _tell_of_groups(groups: Ints, dealt: NDArray[np.str_], wanted: dict[str, int]) -> None:
    sizes = np.bincount(groups)
    notices.info(
        f"Kept copies and near-duplicates together: {sizes[sizes > 1].sum():,} images, "
        f"in {counted(int((sizes > 1).sum()), 'group')}."
    )
    for name, count in wanted.items():
        if not count / 2 <= (given := int((dealt == name).sum())) <= 2 * count:
            notices.warning(
                f"So {name} has {counted(given, 'image')}, and not {count:,}. "
                "--no-group-similar keeps only identical files together."
            )
