"""TensorFlow's CSV, gzipped or not: a row a box, with corners in pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import Folders
from anchorkit.data.label_files import FileSource, find_label_files, image_finder
from anchorkit.data.names import tidy_name
from anchorkit.data.tables import TABLE_SUFFIXES, Table, has_columns, read_table
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Ints, Size
from anchorkit.progress import tracked

# Each column's spellings, in lower case and without spaces or underscores.
TEXTS = (("filename", "file", "image", "imagename", "imagepath"), ("class", "label", "classname", "name"))
CORNERS = (("xmin",), ("ymin",), ("xmax",), ("ymax",))
SIDES = (("width", "imagewidth"), ("height", "imageheight"))
_NUMBERS = CORNERS + SIDES


class CsvSource(FileSource):
    def read(self, splits: Sequence[str]) -> Dataset:
        # Every split is read, so that a class has the same number in all of them.
        tables = {file: read_table(file, TEXTS, _NUMBERS) for files in self.files.values() for file in files}
        names = sorted({tidy_name(name) for table in tables.values() for name in table.texts[1].values})
        collector = Collector()
        for split in splits or [""]:
            for file in self.files[split]:
                self._collect(file, tables[file], {name: i for i, name in enumerate(names)}, collector)
        return collector.finish(names)

    def _collect(self, file: Path, table: Table, class_ids: dict[str, int], collector: Collector) -> None:
        filenames, classes = table.texts
        xyxy, sides = table.numbers[:, :4], table.numbers[:, 4:]
        stated = np.zeros((len(filenames.values), 2))
        stated[filenames.codes[::-1]] = sides[::-1]  # each image's first row
        if sides.max(initial=0) > 2:
            require_pixels(table, file)
        pictures = image_finder(file, self.images, self.folders)
        image_ids: Ints = np.zeros(len(filenames.values), np.int64)
        faults = table.faults_by(0)
        sizes = list(map(Size._make, np.clip(stated, 0, 2**31).round().astype(int).tolist()))
        for name in tracked(sorted({*filenames.values, *faults}), "finding images"):
            code = filenames.values.get(name)
            if code is not None:
                image_ids[code] = collector.image_count
            collector.add_image(
                ImageEntry(name, pictures.find(name), file), None if code is None else sizes[code]
            )
            for fault in faults.get(name, ()):
                collector.fail(fault)
        if (rows := np.flatnonzero((sides != stated[filenames.codes]).any(axis=1))).size:
            message = "this row states another size than its image's first"
            collector.warn("images with two stated sizes", message, file, int(table.lines[rows[0]]))
        class_of = np.array([class_ids[tidy_name(name)] for name in classes.values], np.int64)
        collector.add_boxes(xyxy, class_of[classes.codes], image_ids[filenames.codes], table.lines)


def require_pixels(table: Table, file: Path) -> None:
    """Refuse a table whose corners, in its first four columns of numbers, are all fractions."""
    if len(table.lines) and table.numbers[:, :4].max() < 2:
        raise AnchorkitError(
            "the corners look like fractions", "Give them in pixels.", file, int(table.lines[0])
        )


def open_csv(path: Path, images: Path | None, folders: Folders) -> CsvSource | None:
    files = find_label_files(path, TABLE_SUFFIXES, lambda file: has_columns(file, TEXTS + _NUMBERS), folders)
    return CsvSource(path, files, images, folders) if files else None
