"""Open Images CSV: a row a box, with corners as fractions. A group of objects is a crowd."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.data.tables import TABLE_SUFFIXES, TextColumn, has_columns, read_table
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import numbered_lines, read_text
from anchorkit.geometry import Bools

_TEXTS = (("imageid",), ("labelname",))
_GROUP = ("isgroupof",)
_YES = ("1", "1.0", "1,0", "true")
_NUMBERS = (("xmin",), ("ymin",), ("xmax",), ("ymax",))


def parse(path: Path) -> Parsed:
    grouped = has_columns(path, [_GROUP])
    texts = (*_TEXTS, _GROUP) if grouped else _TEXTS
    table = read_table(path, texts, _NUMBERS, optional=grouped, fractions=True)
    folder = path.parent if path.parent.name else path.absolute().parent
    described = _descriptions(folder)
    names = {label: tidy_name(described.get(label, label)) for label in table.texts[1].values}
    records = {name: Record(name, errors=faults, fractions=True) for name, faults in table.faults.items()}
    homes = [folder.parent / "data"] if folder.name.lower() == "labels" else []
    for (image, label, *group), xyxy, line in table.rows(_downloaded(table.texts[0], homes, path)):
        if image not in records:
            records[image] = Record(image, fractions=True)
        if max(map(abs, xyxy)) >= 2:
            records[image].fail("the corners look like pixels", "Give fractions.", path, line)
        else:
            crowd = grouped and group[0].lower() in _YES
            records[image].objects.append(Labelled(names[label], xyxy, line, crowd=crowd))
    return Parsed(list(records.values()), homes=homes)


def _downloaded(images: TextColumn, homes: Sequence[Path], path: Path) -> Bools | None:
    """Flag the rows whose image is there, since FiftyOne keeps a split's rows beside some of its images."""
    present = {name for home in homes for file in home.glob("*") for name in (file.stem, file.name)}
    kept = np.array([image in present for image in images.values], bool)
    if kept.all() or not kept.any():
        return None
    notices.warning(f"{path} labels {len(kept):,} images. Reading the {kept.sum():,} that are in {homes[0]}.")
    return kept[images.codes]


def _descriptions(folder: Path) -> dict[str, str]:
    """Read the names of ids like `/m/01yrx`, from a `class-descriptions` file or FiftyOne's `classes.csv`."""
    names: dict[str, str] = {}
    for file in (*folder.glob("*class-descriptions*.csv"), *folder.parent.glob("metadata/classes.csv")):
        try:
            rows = csv.reader(text for _, text in numbered_lines(read_text(file)))
            names |= {row[0]: row[1] for row in rows if row[1:]}
        except csv.Error as error:
            raise AnchorkitError(f"broken CSV: {error}", "Download it again.", file) from error
    return names


FORMAT = PerSplitFormat(TABLE_SUFFIXES, lambda path: has_columns(path, _TEXTS + _NUMBERS), parse, "labels")
