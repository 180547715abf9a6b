"""Merging datasets, so that each image appears once, with its latest labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PureWindowsPath
from typing import NamedTuple

import numpy as np

from anchorkit.data.copies import first_copies
from anchorkit.data.dataset import Dataset, ImageEntry, concatenate
from anchorkit.data.folders import fold
from anchorkit.data.near_duplicates import joined
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Ints
from anchorkit.media.images import read_image
from anchorkit.media.likeness import is_same_picture
from anchorkit.progress import tracked

_MOST_NAMESAKES = 4  # the latest images of one name that another is compared with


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
    for index, group in enumerate(_same_images(whole, owners).tolist()):
        members.setdefault(group, []).append(index)

    images = list(whole.images)
    splits = np.full(len(whole), "", object)
    replaced = 0
    for group in members.values():
        labelled = [index for index in group if images[index].labels]
        winner = (labelled or group)[-1]
        original = next((images[index] for index in group if images[index].path), images[group[0]])
        images[winner] = original._replace(labels=images[winner].labels)
        splits[winner] = next((str(stated[index]) for index in group if stated[index]), "train")
        replaced += len(labelled) > 1
    whole = replace(whole, images=tuple(images))
    names = dict.fromkeys(name for _, name, _ in parts if name in splits)
    return Merged({name: whole.select_images(splits == name) for name in names}, replaced)


def _same_images(whole: Dataset, owners: Ints) -> Ints:
    """Return, for each image, the index of the first that is the same.

    Files with one content are one image. So are those of one name and size in two datasets, if a tool has
    only saved the picture again, or if one dataset has the labels without the picture.
    """
    groups = first_copies([image.path for image in whole.images])
    by_name: dict[tuple[object, ...], list[int]] = {}
    for index, (image, size) in enumerate(zip(whole.images, whole.sizes.tolist(), strict=True)):
        by_name.setdefault((fold(PureWindowsPath(image.name).stem), *size), []).append(index)
    shared = [indices for indices in by_name.values() if owners[indices[0]] != owners[indices[-1]]]
    pairs = []
    for indices in tracked(shared, "comparing images"):
        pairs += _same_namesakes(whole.images, indices, owners, groups)
    return joined(groups, *np.array(pairs, np.int64).reshape(-1, 2).T)


def _same_namesakes(
    images: Sequence[ImageEntry], indices: list[int], owners: Ints, copies: Ints
) -> list[tuple[int, int]]:
    """Pair the images that are the same, among `indices` of one name and size.

    `owners` gives each image's dataset, and `copies` the first image with its content.
    """
    pairs = []
    pictures: dict[int, int] = {}  # an image for each different picture, by its first copy
    for index in indices:
        if images[index].path and copies[index] not in pictures:
            latest = islice(reversed(pictures.values()), _MOST_NAMESAKES)
            others = (one for one in latest if owners[one] != owners[index])
            same = next((one for one in others if _is_saved_again(images[one], images[index])), None)
            if same is None:
                pictures[int(copies[index])] = index
            else:
                pairs.append((same, index))
    absent = [index for index in indices if not images[index].path]
    if absent and (len(pictures) > 1 or len(set(owners[absent].tolist())) < len(absent)):
        image = images[absent[-1]]
        raise AnchorkitError(
            f"{image.name} is not found, and several images have its name and size",
            "Put each dataset's images beside its labels.",
            image.file,
        )
    first = next(iter(pictures.values()), indices[0])
    return pairs + [(first, index) for index in absent]


def _is_saved_again(first: ImageEntry, second: ImageEntry) -> bool:
    assert first.path
    assert second.path
    try:
        return is_same_picture(read_image(first.path), read_image(second.path))
    except AnchorkitError:
        return False
