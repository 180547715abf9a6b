"""Merging datasets, so that each image appears once, with its latest labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from anchorkit.data.dataset import Dataset, concatenate
from anchorkit.data.same_images import same_images
from anchorkit.errors import notices


class Merged(NamedTuple):
    """The splits by name, and the number of images whose labels gave way to later ones."""

    parts: dict[str, Dataset]
    replaced: int


def merge(datasets: Sequence[dict[str, Dataset]]) -> Merged:
    """Merge datasets that have the same classes, each given as its splits by name.

    An image keeps its first file and name, and takes its last labels. It goes to the first split that is
    stated for it. A dataset that is all `train` states none, because that is how unsplit data is written.
    """
    parts = [(owner, name, part) for owner, splits in enumerate(datasets) for name, part in splits.items()]
    whole = concatenate([part for _, _, part in parts])
    counts = [len(part) for _, _, part in parts]
    owners = np.repeat([owner for owner, _, _ in parts], counts)
    stated = np.repeat(
        [name if list(datasets[owner]) != ["train"] else "" for owner, name, _ in parts], counts
    )
    members: dict[int, list[int]] = {}
    for index, group in enumerate(same_images(whole.images, whole.sizes, owners).tolist()):
        members.setdefault(group, []).append(index)

    images = list(whole.images)
    splits = np.full(len(whole), "", object)
    box_counts = np.bincount(whole.image_ids, minlength=len(whole))
    replaced = 0
    repeats: list[str] = []
    for group in members.values():
        labelled = [index for index in group if images[index].labels]
        winner = max(labelled or group, key=lambda index: (owners[index], box_counts[index]))
        repeats += [
            images[index].name for index in labelled if owners[index] == owners[winner] and index != winner
        ]
        original = next((images[index] for index in group if images[index].path), images[group[0]])
        images[winner] = original._replace(labels=images[winner].labels)
        splits[winner] = next((str(stated[index]) for index in group if stated[index]), "train")
        replaced += any(owners[index] != owners[winner] for index in labelled)
    if repeats:
        notices.warning(
            f"Copies within one dataset: {len(repeats):,} left out, such as {repeats[0]}. "
            "The labels with the most boxes are kept."
        )
    whole = replace(whole, images=tuple(images))
    names = dict.fromkeys(name for _, name, _ in parts if name in splits)
    return Merged({name: whole.select_images(splits == name) for name in names}, replaced)
