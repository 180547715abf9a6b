"""Formats with one label file a split: where those files are, and where their images are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from anchorkit.data.folders import IMAGE_FOLDERS, Folders
from anchorkit.data.pairing import ImageFinder, images_for
from anchorkit.data.splits import DEFAULT, split_name, standard_split
from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, text_chunks, text_start

LabelFiles = dict[str, list[Path]]  # by split, or one under ""


@dataclass
class FileSource:
    """What the sources of these formats share."""

    path: Path
    files: LabelFiles
    images: Path | None
    folders: Folders

    @property
    def splits(self) -> list[str]:
        return list(filter(None, self.files))


def find_label_files(
    path: Path, suffixes: Sequence[str], recognises: Callable[[Path], bool], folders: Folders
) -> LabelFiles:
    """`path` itself; or the files in its split folders; or those in it or `annotations`, split by name."""
    if path.is_file():
        return {"": [path]} if path.name.lower().endswith(tuple(suffixes)) else {}

    def inside(folder: Path) -> list[Path]:
        homes = filter(None, (folder, folders.child(folder, "annotations")))
        return [file for home in homes for file in folders.files(home, *suffixes) if recognises(file)]

    files = {
        split: found
        for split, places in folders.all_split_folders(path).items()
        if (found := [file for place in places for file in inside(place)])
    }
    in_folders = set(files)
    for file in inside(path):
        if (split := _split_in(file.name)) not in in_folders and (split or not in_folders):
            files.setdefault(split, []).append(file)
    if ("" in files and len(files) > 1) or any(
        len(group) > len({f.parent for f in group}) for group in files.values()
    ):
        listed = ", ".join(file.name for group in files.values() for file in group)
        raise AnchorkitError("this folder has several label files", f"Give one: {listed}.", path)
    return files


def image_finder(file: Path, images: Path | None, folders: Folders) -> ImageFinder:
    """Looks in `--images`; else beside the file, or in a folder named for its split or for images."""
    root = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    inner = filter(None, (folders.child(root, *IMAGE_FOLDERS), folders.child(root, "data")))
    homes = [images_for(root, images, folders)] if images else [root, *inner]
    own = [
        place
        for home in homes
        for folder in folders.subfolders(home)
        if split_name(folder.name) == _split_in(file.name)
        for place in filter(None, (folder, folders.child(folder, *IMAGE_FOLDERS)))
    ]
    return ImageFinder([*own, *homes], folders)


def mentions(path: Path, *words: str) -> bool:
    """Whether a file holds all these words, found without loading it."""
    if not path.is_file():
        return False
    missing, overlap = set(words), ""
    with path.open("rb") as file:
        for chunk in text_chunks(file, MEGABYTE, "replace"):
            text = overlap + chunk
            missing, overlap = {word for word in missing if word not in text}, text[-max(map(len, words)) :]
            if not missing:
                return True
    return False


def is_results(path: Path) -> bool:
    """Whether a file is COCO results as `eval` saves them, which may lie among a dataset's label files."""
    return path.suffix.lower() == ".json" and text_start(path, 64).startswith(("[]", '[{"image_id"'))


def _split_in(name: str) -> str:
    """The split that a name like `train_labels.csv` or `instances_val2017.json` gives, or an empty string."""
    words = re.split(r"[-_. ]", name)
    return next(filter(None, map(standard_split, words)), DEFAULT if DEFAULT in words else "")
