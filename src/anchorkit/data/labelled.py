"""Which of some images have labels already, in whatever format."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from anchorkit.data.folders import IMAGE_FOLDERS, LABEL_FOLDERS, Folders
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, muted

_LABEL_SUFFIXES = (".txt", ".xml", ".json", ".yaml", ".yml", ".data", ".csv", ".gz", ".ndjson")
_INNER_FOLDERS = (*IMAGE_FOLDERS, "obj", "obj_train_data")


def labelled_among(images: Sequence[Path], sources: Sequence[Path]) -> set[Path]:
    """Return the images that have a label file of their own, or that a dataset around them labels.

    `sources` are the files and folders in which the images were found.
    """
    folders = Folders()
    places = {place for source in sources for place in _dataset_folders(source)}
    stated = {os.path.realpath(path) for place in places for path in _labelled_in(place, folders)}
    homes: dict[Path, set[Path]] = {}
    labelled = set()
    for image in images:
        if image.parent not in homes:
            folder = image.parent.absolute()
            homes[image.parent] = {folder, folders.mirror(folder, IMAGE_FOLDERS, LABEL_FOLDERS)}
        names = [image.stem + suffix for suffix in (".txt", ".xml", ".json")]
        has_file = any(folders.child(home, *names) for home in homes[image.parent])
        if has_file or (stated and os.path.realpath(image) in stated):
            labelled.add(image)
    return labelled


def _dataset_folders(source: Path) -> Iterator[Path]:
    """Yield the folders that may be a dataset with these images, such as `data` for `data/images/train`."""
    folder = Path(os.path.abspath(source if source.is_dir() else source.parent))  # noqa: PTH100 - links stay
    yield folder
    while folder.name.lower() in _INNER_FOLDERS or standard_split(folder.name):
        folder = folder.parent
        yield folder


def _labelled_in(folder: Path, folders: Folders) -> set[Path]:
    """Return the images that any format labels. Labels with errors count, for they are still someone's."""
    with suppress(AnchorkitError):
        if not folders.subfolders(folder) and not folders.files(folder, *_LABEL_SUFFIXES):
            return set()
    from anchorkit.data.formats import FORMATS  # slow to load, and a plain folder of photos needs none

    labelled = set()
    for opener in FORMATS.values():
        with suppress(AnchorkitError, OSError), muted():
            if source := opener(folder, None, folders):
                images = source.read(source.splits).images
                labelled |= {image.path for image in images if image.path and image.labels}
    return labelled
