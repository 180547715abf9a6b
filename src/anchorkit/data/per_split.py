"""Formats with one label file a split, whose parser gives a record an image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import Folders
from anchorkit.data.label_files import FileSource, LabelFiles, find_label_files, image_finder
from anchorkit.data.names import Unnamed, are_numbered
from anchorkit.data.pairing import ImageFinder
from anchorkit.data.records import Record, number_classes
from anchorkit.media.headers import IMAGE_SUFFIXES
from anchorkit.progress import tracked

# Among more files than this, those that are named for an image are its labels, and are not opened.
_MANY_FILES = 100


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

        return inside(path) or {
            split: found
            for split, places in folders.all_split_folders(path).items()
            if (found := [file for place in places for files in inside(place).values() for file in files])
        }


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
        """Every split's files, so that a class has the same number in all of them."""
        return {file: self.parse(file) for files in self.files.values() for file in files}

    def read(self, splits: Sequence[str]) -> Dataset:
        every = self._parsed.values()
        class_ids = number_classes(
            (name for parsed in every for name in parsed.declared),
            (one for parsed in every for one in parsed.records),
        )
        collector = Collector()
        wanted = splits if splits and not self._subsets else self.files
        for file in (file for split in wanted for file in self.files[split]):
            parsed = self._parsed[file]
            finders = [image_finder(file, self.images, self.folders)]
            if parsed.homes and self.images is None:
                finders.insert(0, ImageFinder(parsed.homes, self.folders))
            by_subset = self._subsets and splits
            chosen = [record for record in parsed.records if not by_subset or record.subset in splits]
            for record in tracked(sorted(chosen, key=lambda record: record.filename), "finding images"):
                record.collect(_entry(record, file, finders), class_ids, collector)
        unnamed = all(are_numbered(parsed.declared) for parsed in every)
        return collector.finish(Unnamed(class_ids) if unnamed else list(class_ids))


def _entry(record: Record, file: Path, finders: Sequence[ImageFinder]) -> ImageEntry:
    """An image that is found under another spelling takes its file's name, as detections in it will."""
    spellings = record.spellings or [record.filename]
    image = next(filter(None, (finder.find(name) for name in spellings for finder in finders)), None)
    name = record.filename
    if image and record.spellings and image.name != PureWindowsPath(name).name:
        name = image.name
    return ImageEntry(name, image, file if record.labelled else None)
