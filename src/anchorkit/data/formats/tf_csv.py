"""CSV with a row a box and corners in pixels: TensorFlow's, and VoTT's, which lacks the images' sizes."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import Folders
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import FileSource, Parsed, PerSplitFormat, find_label_files
from anchorkit.data.records import Labelled, Record
from anchorkit.data.tables import TABLE_SUFFIXES, Table, has_columns, read_table
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Ints, Size
from anchorkit.progress import tracked

# Each column's spellings, in lower case and without spaces or underscores.
_TEXTS = (("filename", "file", "image", "imagename", "imagepath"), ("class", "label", "classname", "name"))
_CORNERS = (("xmin",), ("ymin",), ("xmax",), ("ymax",))
_SIDES = (("width", "imagewidth"), ("height", "imageheight"))
_SCORE = ("score", "confidence", "conf")
_NUMBERS = _CORNERS + _SIDES


class CsvSource(FileSource):
    def read(self, splits: Sequence[str]) -> Dataset:
        # Every split is read, so that a class has the same number in all of them.
        tables = {file: read_table(file, _TEXTS, _NUMBERS) for file in self.files_of()}
        names = sorted({tidy_name(name) for table in tables.values() for name in table.texts[1].values})
        collector = Collector()
        for file in self.files_of(splits):
            self._collect(file, tables[file], {name: i for i, name in enumerate(names)}, collector)
        return collector.finish(names)

    def _collect(self, file: Path, table: Table, class_ids: dict[str, int], collector: Collector) -> None:
        filenames, classes = table.texts
        xyxy, sides = table.numbers[:, :4], table.numbers[:, 4:]
        stated = np.zeros((len(filenames.values), 2))
        stated[filenames.codes[::-1]] = sides[::-1]  # each image's first row
        if sides.max(initial=0) > 2:
            _require_pixels(table, file)
        pictures = self.image_finder(file)
        image_ids: Ints = np.zeros(len(filenames.values), np.int64)
        sizes = list(map(Size._make, np.clip(stated, 0, 2**31).round().astype(int).tolist()))
        for name in tracked(sorted({*filenames.values, *table.faults}), "finding images"):
            code = filenames.values.get(name)
            if code is not None:
                image_ids[code] = collector.image_count
            entry = ImageEntry(name, pictures.find(name), file)
            collector.add_image(entry, None if code is None else sizes[code])
            for fault in table.faults.get(name, ()):
                collector.fail(fault)
        if (rows := np.flatnonzero((sides != stated[filenames.codes]).any(axis=1))).size:
            message = "this row states another size than its image's first"
            collector.warn("images with two stated sizes", message, file, int(table.lines[rows[0]]))
        class_of = np.array([class_ids[tidy_name(name)] for name in classes.values], np.int64)
        collector.add_boxes(xyxy, class_of[classes.codes], image_ids[filenames.codes], table.lines)


def _require_pixels(table: Table, file: Path) -> None:
    """Refuse a table whose corners, in its first four columns of numbers, are all fractions."""
    if len(table.lines) and table.numbers[:, :4].max() < 2:
        raise AnchorkitError(
            "the corners look like fractions", "Give them in pixels.", file, int(table.lines[0])
        )


def open_csv(path: Path, images: Path | None, folders: Folders) -> CsvSource | None:
    files = find_label_files(path, TABLE_SUFFIXES, lambda file: has_columns(file, _TEXTS + _NUMBERS), folders)
    return CsvSource(path, files, images, folders) if files else None


def _parse_vott(path: Path) -> Parsed:
    table = read_table(path, _TEXTS, _CORNERS)
    _require_pixels(table, path)
    # VoTT writes a name as in a URL, such as `a%20b.jpg`.
    records = {
        name: Record(name, errors=table.faults.get(name, []), spellings=(name, unquote(name)))
        for name in (*table.texts[0].values, *table.faults)
    }
    for (image, label), xyxy, line in table.rows():
        records[image].objects.append(Labelled(tidy_name(label), xyxy, line))
    return Parsed(list(records.values()))


def _is_vott(path: Path) -> bool:
    """Return whether a file is VoTT's CSV.

    With sizes it is TensorFlow's CSV, and with scores it holds detections.
    """
    return has_columns(path, _TEXTS + _CORNERS) and not (
        has_columns(path, _SIDES) or has_columns(path, [_SCORE])
    )


VOTT = PerSplitFormat(TABLE_SUFFIXES, _is_vott, _parse_vott, "vott-csv-export")
