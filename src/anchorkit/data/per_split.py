"""Formats with one label file a split, whose parser gives a record an image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import Folders
from anchorkit.data.label_files import FileSource, find_label_files, image_finder
from anchorkit.data.records import Record, number_classes
from anchorkit.progress import tracked


class Parsed(NamedTuple):
    records: list[Record]
    declared: Sequence[str] = ()  # classes that the file lists, used or not


@dataclass(frozen=True)
class PerSplitFormat:
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool]
    parse: Callable[[Path], Parsed]

    def __call__(self, path: Path, images: Path | None, folders: Folders) -> "PerSplitSource | None":
        if path.is_file() and not (path.name.lower().endswith(self.suffixes) and self.recognises(path)):
            return None
        files = find_label_files(path, self.suffixes, self.recognises, folders)
        return PerSplitSource(path, files, images, folders, self.parse) if files else None


@dataclass
class PerSplitSource(FileSource):
    parse: Callable[[Path], Parsed]

    @property
    def splits(self) -> list[str]:
        if "" not in self.files:
            return list(self.files)
        subsets = {record.subset for parsed in self._parsed.values() for record in parsed.records}
        return [] if "" in subsets else sorted(subsets)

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
        for file in (file for split in ([""] if "" in self.files else splits) for file in self.files[split]):
            pictures = image_finder(file, self.images, self.folders)
            by_subset = "" in self.files and bool(splits)
            chosen = [
                record for record in self._parsed[file].records if not by_subset or record.subset in splits
            ]
            for record in tracked(sorted(chosen, key=lambda record: record.filename), "finding images"):
                record.collect(
                    ImageEntry(record.filename, pictures.find(record.filename), file), class_ids, collector
                )
        return collector.finish(list(class_ids))
