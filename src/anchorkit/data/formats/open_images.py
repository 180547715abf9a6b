"""Open Images CSV: a row a box, with corners as fractions. A group of objects is a crowd."""

import csv
from pathlib import Path

from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.data.tables import TABLE_SUFFIXES, has_columns, read_table
from anchorkit.errors import AnchorkitError
from anchorkit.files import numbered_lines, read_text

_TEXTS, _GROUP = (("imageid",), ("labelname",)), ("isgroupof",)
_YES = ("1", "1.0", "1,0", "true")
_NUMBERS = (("xmin",), ("ymin",), ("xmax",), ("ymax",))


def parse(path: Path) -> Parsed:
    grouped = has_columns(path, [_GROUP])
    table = read_table(path, (*_TEXTS, *[_GROUP] * grouped), _NUMBERS, optional=grouped, fractions=True)
    images, labels, *groups = ([*column.values] for column in table.texts)
    described = _descriptions(path.parent)
    names = [tidy_name(described.get(label, label)) for label in labels]
    records = {
        name: Record(name, errors=faults, fractions=True) for name, faults in table.faults_by(0).items()
    }
    codes = (column.codes.tolist() for column in table.texts)
    for xyxy, line, image, label, *group in zip(
        table.numbers.tolist(), table.lines.tolist(), *codes, strict=True
    ):
        if images[image] not in records:
            records[images[image]] = Record(images[image], fractions=True)
        record = records[images[image]]
        if max(map(abs, xyxy)) >= 2:
            record.errors.append(
                AnchorkitError("the corners look like pixels", "Give fractions.", path, line)
            )
        else:
            record.objects.append(
                Labelled(names[label], xyxy, line, crowd=grouped and groups[0][group[0]].lower() in _YES)
            )
    return Parsed(list(records.values()))


def _descriptions(folder: Path) -> dict[str, str]:
    """The names of ids like `/m/01yrx`, from a `class-descriptions` file beside the labels."""
    names: dict[str, str] = {}
    for file in folder.glob("*class-descriptions*.csv"):
        try:
            names |= {
                row[0]: row[1]
                for row in csv.reader(text for _, text in numbered_lines(read_text(file)))
                if row[1:]
            }
        except csv.Error as error:
            raise AnchorkitError(f"broken CSV: {error}", "Download it again.", file) from error
    return names


FORMAT = PerSplitFormat(TABLE_SUFFIXES, lambda path: has_columns(path, _TEXTS + _NUMBERS), parse)
