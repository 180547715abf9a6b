"""Images for a classifier: a folder for each class, perhaps inside `train` and `val`."""

from pathlib import Path
from typing import NamedTuple

from anchorkit.data.folders import Folders
from anchorkit.data.names import MAX_CLASSES, tidy_name
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.media.headers import IMAGE_SUFFIXES, READABLE_FORMATS, UNREADABLE_SUFFIXES
from anchorkit.media.reduced import decoding_error
from anchorkit.process import decoding_threads, ordered_map
from anchorkit.progress import tracked

_HELD_OUT_EVERY = 10


class ClassFolders(NamedTuple):
    names: tuple[str, ...]
    train: list[tuple[Path, int]]
    val: list[tuple[Path, int]]


def read_class_folders(root: Path, *, skip_bad: bool) -> ClassFolders:
    """Without a validation folder, every tenth image of each class is held out."""
    folders = Folders()
    # A folder called `train` that holds pictures of trains is a class.
    splits = {
        name: homes for name, homes in folders.split_folders(root).items() if folders.subfolders(homes[0])
    }
    train = _by_class(splits.get("train", [root]), folders, skip_bad)
    val = _by_class(splits.get("val", []), folders, skip_bad)
    if not 2 <= len(train) <= MAX_CLASSES or (splits and "train" not in splits):
        remedy = (
            "Give a folder with a subfolder of images for each class, or with `train` and `val` like that."
        )
        raise AnchorkitError("no folders of two or more classes are found here", remedy, root)
    if unknown := val.keys() - train.keys():
        raise AnchorkitError(
            f"the class {min(unknown)!r} is only in the validation folder", "Name them alike.", root
        )
    if not val:
        val = {name: paths[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY] for name, paths in train.items()}
        train = {name: sorted(set(paths) - set(val[name])) for name, paths in train.items()}
    names = tuple(sorted(train))
    train_pairs, val_pairs = (
        [(path, number) for number, name in enumerate(names) for path in part.get(name, [])]
        for part in (train, val)
    )
    return ClassFolders(names, train_pairs, val_pairs)


def _by_class(homes: list[Path], folders: Folders, skip_bad: bool) -> dict[str, list[Path]]:
    listed = [
        (tidy_name(place.name), path)
        for home in homes
        for place in folders.subfolders(home)
        for path in folders.walk(place, *IMAGE_SUFFIXES)
    ]
    if others := [path for home in homes for path in folders.walk(home, *UNREADABLE_SUFFIXES)]:
        notices.warning(
            f"Left out {counted(len(others), 'picture')} that cannot be read, such as {others[0]}. "
            f"Save them as {READABLE_FORMATS}."
        )
    found: dict[str, list[Path]] = {}
    errors = ordered_map(decoding_error, [path for _, path in listed], decoding_threads())
    for (name, path), error in zip(tracked(listed, "checking images"), errors, strict=True):
        if error is None:
            found.setdefault(name, []).append(path)
        elif skip_bad:
            notices.warning(f"Left out {path}: {error.message}.")
        else:
            raise AnchorkitError(error.message, f"{error.remedy} Or pass --skip-bad.", path) from error
    return found
