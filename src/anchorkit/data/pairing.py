"""Deciding which image a label file belongs to.

Every format follows one rule. What the labels state, a file name or a size, comes before a shared stem,
unless the files show that the stated names are out of date. What stays ambiguous is an error.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import ImageEntry
from anchorkit.data.folders import PICTURE_SUFFIXES, Folders, fold, is_picture
from anchorkit.data.names import NAMES_FILES
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Size
from anchorkit.media.headers import READABLE_FORMATS, UNREADABLE_SUFFIXES, is_image, read_header

# Files by key, which is the path below their folder without the suffix. Several pictures can share a key.
Index = dict[str, Path]
Pictures = dict[str, list[Path]]

AMBIGUOUS = "labels that fit several images"  # the kind of problem

_NOTES = re.compile(r"readme.*|licen[sc]e\D*")


class Stated(NamedTuple):
    """What a label file says of its image."""

    filename: str = ""
    size: Size | None = None


def index(folder: Path, suffixes: Iterable[str], folders: Folders) -> Index:
    """Index the files below `folder` that have one of these lower-case suffixes."""
    return {_key(path, folder): path for path in folders.walk(folder, *suffixes)}


def index_pictures(folder: Path, folders: Folders) -> Pictures:
    """Index the pictures below `folder`, readable or not."""
    pictures: Pictures = {}
    for path in folders.walk(folder, *PICTURE_SUFFIXES):
        pictures.setdefault(_key(path, folder), []).append(path)
    return pictures


def _key(path: Path, folder: Path) -> str:
    return "/".join([*path.parts[len(folder.parts) : -1], path.stem])


def is_label_file(path: Path) -> bool:
    """Return whether a file is named like labels, and not like a list, a readme or a licence."""
    stem, _, suffix = path.name.lower().rpartition(".")
    return suffix != "txt" or not (
        f"{stem}.txt" in NAMES_FILES or _NOTES.fullmatch(stem) or standard_split(stem)
    )


def rekey(labels: Index, images: Collection[str]) -> Index:
    """Put each label file under its image's key.

    That is the same key, or else the same in another spelling, or else the same file name if only one
    label and one image have it.
    """
    for simplify in (fold, lambda key: fold(key.rpartition("/")[2])):
        loose = {key: simplify(key) for key in labels if key not in images}
        if not loose:
            break
        spare = {key: simplify(key) for key in images if key not in labels}
        label_counts, image_counts = Counter(loose.values()), Counter(spare.values())
        unique = {
            simple: key for key, simple in spare.items() if label_counts[simple] == image_counts[simple] == 1
        }
        labels = {unique.get(loose.get(key, ""), key): path for key, path in labels.items()}
    return labels


def pair(
    labels: Index, pictures: Pictures, stated: Mapping[Path, Stated], collector: Collector
) -> dict[str, ImageEntry]:
    """Give each label file its image.

    Args:
        labels: Label files, already under their images' keys.
        pictures: The pictures that they may belong to.
        stated: What each label file says of its image, if anything.
        collector: Takes the warnings.

    Returns:
        An entry for each label file under its key, and one for each other image. A label file that fits
        several images gives an entry for each, which `ambiguities` turns into errors.
    """
    chosen: Pictures = {}
    wishes: Pictures = {}
    finder = _NameFinder(pictures)
    stale = False
    for key, file in labels.items():
        said = stated.get(file, Stated())
        namesakes = chosen[key] = pictures.get(key, [])
        if len(namesakes) == 1 and said.filename in ("", namesakes[0].name):
            continue
        chosen[key] = _narrow(namesakes, said)
        named = _narrow(finder.find(key, file, said.filename), said)
        if named and set(named).isdisjoint(namesakes):
            wishes[key] = named
        elif named:
            chosen[key] = named
        elif namesakes and said.filename:
            stale |= fold(PureWindowsPath(said.filename).stem) != fold(namesakes[0].stem)

    sizes = {key: stated.get(labels[key], Stated()).size for key in wishes}
    for key in _granted(wishes, chosen, sizes, stale):
        if chosen[key]:
            message = (
                f"it names {wishes[key][0].name}, so its boxes go there and not to {chosen[key][0].name}"
            )
            remedy = "If the files were renamed, correct the name that it states."
            collector.warn("label files that name another image", message, labels[key], None, remedy)
        chosen[key] = wishes[key]

    entries = {}
    for key, file in labels.items():
        if not chosen[key] and is_label_file(file):
            name = PureWindowsPath(stated.get(file, Stated()).filename).name or file.stem
            entries[key] = ImageEntry(name, None, file)
        for number, image in enumerate(chosen[key]):
            entries[key + image.suffix if number else key] = ImageEntry(image.name, image, file)
    for key, image in _left_over(pictures, chosen, collector):
        entries[key + image.suffix if key in entries else key] = ImageEntry(image.name, image, None)
    return entries


class _NameFinder:
    """Finds the pictures that a label file names. Few datasets need its index, so that is made late."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._by_name: dict[str, list[tuple[str, Path]]] = defaultdict(list)

    def find(self, key: str, file: Path, filename: str) -> list[Path]:
        """Return the pictures that a label file may describe.

        A label file called `a.png.txt` names `a.png`, if it states nothing else.
        """
        if not self._by_name:
            for own_key, paths in self._pictures.items():
                for path in paths:
                    self._by_name[fold(path.name)].append((own_key, path))
                    self._by_name[fold(path.stem)].append((own_key, path))
        written = PureWindowsPath(filename or (file.stem if is_picture(file.stem) else ""))
        found = self._by_name.get(fold(written.name)) or self._by_name.get(fold(written.stem), [])
        # LabelMe gives the way from the label file.
        pointed = os.path.abspath(file.parent / written.as_posix())  # noqa: PTH100 - links stay as they are
        if not written.anchor and is_picture(written.name) and os.path.isfile(pointed):  # noqa: PTH113
            exact = [path for _, path in found if os.path.abspath(path) == pointed]  # noqa: PTH100
            if exact or key not in self._pictures:
                return exact or [file.parent / written.as_posix()]
        folder = key.rpartition("/")[0]
        near = [path for own_key, path in found if own_key.rpartition("/")[0] == folder]
        return near or [path for _, path in found]


def _narrow(candidates: list[Path], said: Stated) -> list[Path]:
    """Of several pictures, keep the readable ones, and of those the ones that have the stated size."""
    if len(candidates) > 1:
        candidates = list(filter(is_image, candidates)) or candidates
    if len(candidates) > 1:
        candidates = [path for path in candidates if _has_size(path, said.size)] or candidates
    return candidates


def _has_size(image: Path, size: Size | None) -> bool:
    if size is None:
        return False
    try:
        header = read_header(image)
    except AnchorkitError:
        return False
    return size == header.size or (header.rotated and size == header.size[::-1])


def _granted(wishes: Pictures, chosen: Pictures, sizes: Mapping[str, Size | None], stale: bool) -> list[str]:
    """Decide which label files get the image that they name, although it has another stem.

    Renaming files leaves old names in them, which may by chance be other images' names now. So a label
    file keeps the image of its own stem if its stated size fits only that one. If the size does not decide,
    it also keeps it when any file shows such renaming: by naming an image that is gone (`stale`), one
    that another file names too, or one that stays with its own label file.
    """
    claims = Counter(image for named in wishes.values() for image in named)
    held = {image for key, images in chosen.items() if key not in wishes for image in images}
    granted = []
    undecided = []
    for key, named in wishes.items():
        free = held.isdisjoint(named)
        if not chosen[key]:
            if free:
                granted.append(key)
            continue
        alone = free and all(claims[image] == 1 for image in named)
        fits_named = _has_size(named[0], sizes[key]) if alone else False
        fits_own = _has_size(chosen[key][0], sizes[key]) if alone else True
        if fits_named == fits_own:
            undecided.append(key)
        elif fits_named:
            granted.append(key)
        else:
            stale = True
    granted += [] if stale else undecided
    moving = set(granted)
    kept = {image for key in wishes if key not in moving for image in chosen[key]}
    return [key for key in granted if kept.isdisjoint(wishes[key])]


def _left_over(pictures: Pictures, chosen: Pictures, collector: Collector) -> list[tuple[str, Path]]:
    """List the images that have no label file, with their keys. Unreadable ones are only counted."""
    images = []
    # Most label files chose the very list of their namesakes, which saves hashing every path.
    taken = {image for key, own in chosen.items() if own is not pictures.get(key) for image in own}
    for key, paths in pictures.items():
        if chosen.get(key) is paths:
            continue
        for path in paths:
            if path in taken:
                continue
            if path.suffix.lower() in UNREADABLE_SUFFIXES:
                message = f"{path.suffix} files cannot be read"
                remedy = f"Save it as {READABLE_FORMATS}."
                collector.warn("pictures of unreadable kinds (left out)", message, path, None, remedy)
            else:
                images.append((key, path))
    return images


def ambiguities(entries: Sequence[ImageEntry]) -> dict[int, AnchorkitError]:
    """Find the entries that share a label file or an image with another, and give an error for each place."""
    errors = {}
    for field, other, problem, remedy in (
        ("labels", "path", "it is ambiguous: it fits both", "Remove one of the images, or rename it."),
        ("path", "labels", "it is named by both", "Remove one of the label files, or correct it."),
    ):
        first: dict[str, int] = {}
        for place, entry in enumerate(entries):
            if not (entry.path and entry.labels):
                continue
            earlier = first.setdefault(str(getattr(entry, field)), place)
            if earlier != place and (rival := getattr(entries[earlier], other)) != getattr(entry, other):
                message = f"{problem} {rival.name} and {getattr(entry, other).name}"
                errors[earlier] = errors[place] = AnchorkitError(message, remedy, getattr(entry, field))
    return errors


def images_for(labels: Path, images: Path, folders: Folders) -> Path:
    """Return `images`, or its subfolder for the split that the folder `labels` holds."""
    split = standard_split(labels.name) or standard_split(labels.parent.name) or ""
    return folders.split_folders(images).get(split, [images])[0]


class ImageFinder:
    """Finds the images that a label file names, in the first of `homes` that has them."""

    def __init__(self, homes: Sequence[Path], folders: Folders) -> None:
        self._homes = homes
        self._folders = folders
        self._taken: dict[Path, str] = {}

    def find(self, written: str) -> Path | None:
        """Find an image. One file is never returned for two names, such as `day/1.jpg` and `night/1.jpg`."""
        if "/" in written or "\\" in written:
            found, _ = self._folders.locate(written, self._homes) or (None, False)
            found = found if found and is_picture(found.name) else None
        elif is_picture(written):
            found = next(filter(None, (self._folders.child(home, written) for home in self._homes)), None)
        else:
            found = self._by_stem(written)
        return found if found and self._taken.setdefault(found, written) == written else None

    def _by_stem(self, stem: str) -> Path | None:
        for home in self._homes:
            found = self._folders.pictures_called(home, stem)
            found = _narrow([path for path in found if path.stem == stem] or found, Stated())
            if len(found) > 1:
                message = f"the labels of {stem} fit both {found[0].name} and {found[1].name}"
                raise AnchorkitError(message, "Remove one of the images, or rename it.", home)
            if found:
                return found[0]
        return None
