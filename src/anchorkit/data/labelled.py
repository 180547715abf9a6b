"""Which of some images have labels already, in whatever format."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from anchorkit.data.dataset import Dataset
from anchorkit.data.folders import IMAGE_FOLDERS, LABEL_FOLDERS, Folders
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, muted
from anchorkit.geometry import Bools

_OWN_SUFFIXES = (".txt", ".xml", ".json")  # of a file that labels one image
_SHARED_SUFFIXES = (".xml", ".json", ".yaml", ".yml", ".data", ".csv", ".csv.gz", ".ndjson")
_INNER_FOLDERS = (*IMAGE_FOLDERS, "obj", "obj_train_data")
_MOST_SHARED_FILES = 32  # that are opened in one folder


def labelled_among(images: Sequence[Path], sources: Sequence[Path], *, empty: bool) -> set[Path]:
    """Return the images that have a label file of their own, or that a dataset around them labels.

    Args:
        images: The image files.
        sources: The files and folders in which they were found.
        empty: Whether labels without a box count.
    """
    folders = Folders()
    homes = {parent: _absolute(parent) for parent in {image.parent for image in images}}
    stated: dict[str, bool] = {}  # whether each image's labels count, by its real path
    for dataset in _datasets_around(sources, set(homes.values()), folders):
        for image, counts in zip(dataset.images, has_labels(dataset, empty=empty), strict=True):
            if image.path and image.labels:
                real = os.path.realpath(image.path)
                stated[real] = stated.get(real, False) or bool(counts)
    places = {
        parent: {home, folders.mirror(home, IMAGE_FOLDERS, LABEL_FOLDERS)} for parent, home in homes.items()
    }

    def is_labelled(image: Path) -> bool:
        if stated and (real := os.path.realpath(image)) in stated:
            return stated[real]
        names = [image.stem + suffix for suffix in _OWN_SUFFIXES]
        files = filter(None, (folders.child(place, *names) for place in places[image.parent]))
        return any(empty or file.stat().st_size for file in files)

    return set(filter(is_labelled, images))


def has_labels(dataset: Dataset, *, empty: bool) -> Bools:
    """Flag the labelled images. Labels with errors count, and those without a box only with `empty`."""
    filled = np.bincount(dataset.image_ids, minlength=len(dataset)) > 0
    return ~dataset.unlabelled & (empty | filled | dataset.faulty)


def _datasets_around(sources: Sequence[Path], homes: set[Path], folders: Folders) -> Iterator[Dataset]:
    """Read, in every format that fits, the folders that may be datasets and the label files near the images.

    A folder that is not named like part of a dataset is not searched below unless it was given, since it
    may be a user's whole home.
    """
    given = {_absolute(source) for source in sources if source.is_dir()}
    roots = given | {root for folder in given | homes for root in _dataset_roots(folder)}
    between = {one for home in homes for one in home.parents if not given.isdisjoint(one.parents)}
    near = roots | homes | between | {folder.parent for folder in given}
    files = [file for folder in near for file in _shared_files(folder, folders)]
    for path in [*(root for root in roots if _holds_labels(root, folders)), *files]:
        from anchorkit.data.formats import FORMATS  # slow to load, and a plain folder of photos needs none

        for opener in FORMATS.values():
            dataset = None
            with suppress(AnchorkitError, OSError), muted():
                source = opener(path, None, folders)
                dataset = source.read(source.splits) if source else None
            if dataset:
                yield dataset


def _dataset_roots(folder: Path) -> Iterator[Path]:
    """Yield the folders above one that is named like part of a dataset, such as `data` for `data/images`."""
    while folder.name.lower() in _INNER_FOLDERS or standard_split(folder.name):
        yield folder
        yield (folder := folder.parent)


def _holds_labels(folder: Path, folders: Folders) -> bool:
    with suppress(AnchorkitError):
        return any(folders.walk(folder, *_OWN_SUFFIXES, *_SHARED_SUFFIXES))
    return True


def _shared_files(folder: Path, folders: Folders) -> list[Path]:
    """Return the files in a folder that may label many images."""
    with suppress(AnchorkitError):
        files = folders.files(folder, *_SHARED_SUFFIXES)
        return [file for file in files if not folders.has_picture(file)][:_MOST_SHARED_FILES]
    return []


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links are to stay as they are
