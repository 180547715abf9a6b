"""The one rule for whether two datasets have the same image."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PureWindowsPath

import numpy as np

from anchorkit.data.copies import first_copies
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import fold
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.geometry import Ints
from anchorkit.geometry.groups import joined
from anchorkit.media.headers import read_header
from anchorkit.media.images import read_image
from anchorkit.media.likeness import is_same_picture
from anchorkit.progress import tracked

_MOST_NAMESAKES = 4  # the latest pictures of one name that another is compared with


def same_images(images: Sequence[ImageEntry], sizes: Ints, owners: Ints) -> Ints:
    """Return, for each image, the index of the first that is the same. `owners` numbers their datasets.

    Files with one content are one image. So are those of one name and size in two datasets, if a tool has
    only saved the picture again, or if one dataset has the labels without the picture.
    """
    groups = first_copies([image.path for image in images])
    by_name: dict[tuple[object, ...], list[int]] = {}
    for index, (image, size) in enumerate(zip(images, sizes.tolist(), strict=True)):
        by_name.setdefault((_stem(image.name), *size), []).append(index)
    shared = [indices for indices in by_name.values() if owners[indices[0]] != owners[indices[-1]]]
    pairs = []
    for indices in tracked(shared, "comparing images"):
        pairs += _same_namesakes(images, indices, owners, groups)
    if by_name_alone := [
        images[index] for first, index in pairs if first != index and not images[index].path
    ]:
        notices.warning(
            f"Matched by name and size alone: {counted(len(by_name_alone), 'image')} that "
            f"{by_name_alone[0].file} or others label without the picture, such as {by_name_alone[0].name}."
        )
    return joined(groups, *np.array(pairs, np.int64).reshape(-1, 2).T)


def held_by(dataset: Dataset, paths: Sequence[Path]) -> set[Path]:
    """Return the image files that are the same as one of the dataset's."""
    stems = {_stem(image.name) for image in dataset.images}
    sizes = np.zeros((len(paths), 2), np.int64)  # Only a namesake's size matters.
    for row, path in enumerate(paths):
        if _stem(path.name) in stems:
            with suppress(AnchorkitError):
                sizes[row] = read_header(path).size
    images = [*dataset.images, *(ImageEntry(path.name, path, None) for path in paths)]
    owners = np.repeat([0, 1], [len(dataset), len(paths)])
    firsts = same_images(images, np.vstack([dataset.sizes, sizes]), owners)[len(dataset) :]
    return {path for path, first in zip(paths, firsts, strict=True) if first < len(dataset)}


def _stem(name: str) -> str:
    return fold(PureWindowsPath(name).stem)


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
