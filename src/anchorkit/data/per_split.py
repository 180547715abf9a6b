"""Formats with one label file a split: where those files and their images are, and how they are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry, Source
from anchorkit.data.folders import IMAGE_FOLDERS, Folders
from anchorkit.data.names import Unnamed, are_numbered
from anchorkit.data.pairing import ImageFinder, images_for
from anchorkit.data.records import Record, number_classes
from anchorkit.data.splits import split_in, split_name
from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, text_chunks, text_start
from anchorkit.media.headers import IMAGE_SUFFIXES
from anchorkit.progress import tracked

# Among more files than this, those that are named for an image are its labels, and are not opened.
_MANY_FILES = 100

LabelFiles = dict[str, list[Path]]  # by split, or one under ""


@dataclass
class FileSource(Source):
    """A dataset whose label files each describe many images."""

    path: Path
    files: LabelFiles
    images: Path | None
    folders: Folders

    @property
    def splits(self) -> list[str]:
        return list(filter(None, self.files))

    def files_of(self, splits: Sequence[str] = ()) -> list[Path]:
        """Return the label files of these splits, or all of them if no split is named."""
        return [file for split in splits or self.files for file in self.files[split]]

    def image_finder(self, file: Path) -> ImageFinder:
        """Look in `--images`, or else beside a label file, or in a folder named for its split or images."""
        root = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
        inner = filter(None, (self.folders.child(root, *IMAGE_FOLDERS), self.folders.child(root, "data")))
        homes = [images_for(root, self.images, self.folders)] if self.images else [root, *inner]
        own = [
            place
            for home in homes
            for folder in self.folders.subfolders(home)
            if split_name(folder.name) == split_in(file.name)
            for place in filter(None, (folder, self.folders.child(folder, *IMAGE_FOLDERS)))
        ]
        return ImageFinder([*own, *homes], self.folders)


def find_label_files(
    path: Path, suffixes: Sequence[str], recognises: Callable[[Path], bool], folders: Folders
) -> LabelFiles:
    """Find the label files by split: `path` itself, or those in its split folders, in it or `annotations`."""
    if path.is_file():
        return {"": [path]} if path.name.lower().endswith(tuple(suffixes)) else {}

    def inside(folder: Path) -> list[Path]:
        homes = filter(None, (folder, folders.child(folder, "annotations")))
        return [file for home in homes for file in folders.files(home, *suffixes) if recognises(file)]

    files = folders.by_split(path, inside)
    in_folders = set(files)
    for file in inside(path):
        if (split := split_in(file.name)) not in in_folders and (split or not in_folders):
            files.setdefault(split, []).append(file)
    if ("" in files and len(files) > 1) or any(
        len(group) > len({f.parent for f in group}) for group in files.values()
    ):
        listed = ", ".join(file.name for group in files.values() for file in group)
        raise AnchorkitError("this folder has several label files", f"Give one: {listed}.", path)
    return files


def mentions(path: Path, *words: str) -> bool:
    """Return whether a file holds all these words, found without loading it."""
    if not path.is_file():
        return False
    missing = set(words)
    overlap = ""
    with path.open("rb") as file:
        for chunk in text_chunks(file, MEGABYTE, "replace"):
            text = overlap + chunk
            missing = {word for word in missing if word not in text}
            overlap = text[-max(map(len, words)) :]
            if not missing:
                return True
    return False


def is_results(path: Path) -> bool:
    """Return whether a file is COCO results as `eval` saves them. They may lie among label files."""
    return path.suffix.lower() == ".json" and text_start(path, 64).startswith(("[]", '[{"image_id"'))


class Parsed(NamedTuple):
    records: list[Record]
    declared: Sequence[str] = ()  # classes that the file lists, used or not
    homes: Sequence[Path] = ()  # folders where the format keeps its images, besides the usual ones


@dataclass(frozen=True)
class PerSplitFormat:
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool]
    parse: Callable[[Path], Parsed]
    subfolder: str = ""  # where the format's own tool puts the label files, in a dataset or in each split

    def __call__(self, path: Path, images: Path | None, folders: Folders) -> "PerSplitSource | None":
        if path.is_file() and not (path.name.lower().endswith(self.suffixes) and self.recognises(path)):
            return None

        @cache
        def image_stems(folder: Path) -> set[str]:
            many = len(folders.files(folder, *self.suffixes)) > _MANY_FILES
            return {image.stem for image in folders.files(folder, *IMAGE_SUFFIXES)} if many else set()

        def recognises(file: Path) -> bool:
            return file.stem not in image_stems(file.parent) and self.recognises(file)

        files = find_label_files(path, self.suffixes, recognises, folders)
        if not files and self.subfolder:
            files = self._in_subfolders(path, folders)
        return PerSplitSource(path, files, images, folders, self.parse) if files else None

    def _in_subfolders(self, path: Path, folders: Folders) -> LabelFiles:
        def inside(folder: Path) -> LabelFiles:
            inner = folders.child(folder, self.subfolder)
            return find_label_files(inner, self.suffixes, self.recognises, folders) if inner else {}

        return inside(path) or folders.by_split(path, lambda place: chain(*inside(place).values()))


@dataclass
class PerSplitSource(FileSource):
    parse: Callable[[Path], Parsed]

    @property
    def splits(self) -> list[str]:
        return self._subsets or list(filter(None, self.files))

    @cached_property
    def _subsets(self) -> list[str]:
        """The splits that a lone file states for its images. Several of them outrank the file's name."""
        if len(self.files) > 1:
            return []
        subsets = {record.subset for parsed in self._parsed.values() for record in parsed.records}
        stated = "" not in subsets and ("" in self.files or len(subsets) > 1)
        return sorted(subsets) if stated else []

    @cached_property
    def _parsed(self) -> dict[Path, Parsed]:
        """Every split's files are parsed, so that a class has the same number in all of them."""
        return {file: self.parse(file) for file in self.files_of()}

    def read(self, splits: Sequence[str]) -> Dataset:
        every = self._parsed.values()
        class_ids = number_classes(
            (name for parsed in every for name in parsed.declared),
            (one for parsed in every for one in parsed.records),
        )
        collector = Collector()
        for file in self.files_of(() if self._subsets else splits):
            parsed = self._parsed[file]
            finders = [self.image_finder(file)]
            if parsed.homes and self.images is None:
                finders.insert(0, ImageFinder(parsed.homes, self.folders))
            by_subset = self._subsets and splits
            chosen = [record for record in parsed.records if not by_subset or record.subset in splits]
            for record in tracked(sorted(chosen, key=lambda record: record.filename), "finding images"):
                record.collect(_entry(record, file, finders), class_ids, collector)
        unnamed = all(are_numbered(parsed.declared) for parsed in every)
        return collector.finish(Unnamed(class_ids) if unnamed else list(class_ids))


def _entry(record: Record, file: Path, finders: Sequence[ImageFinder]) -> ImageEntry:
    """Return the entry for a record's image.

    An image that is found under another spelling takes its file's name, as detections in it will.
    """
    spellings = record.spellings or [record.filename]
    image = next(filter(None, (finder.find(name) for name in spellings for finder in finders)), None)
    name = record.filename
    if image and record.spellings and image.name != PureWindowsPath(name).name:
        name = image.name
    return ImageEntry(name, image, file if record.labelled else None)
