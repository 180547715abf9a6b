"""VoTT's CSV: a row a box, with corners in pixels, and no columns for the image's size."""

from pathlib import Path
from urllib.parse import unquote

from anchorkit.data.formats.tf_csv import CORNERS, SIDES, TEXTS, require_pixels
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.data.tables import TABLE_SUFFIXES, has_columns, read_table

_SCORE = ("score", "confidence", "conf")


def parse(path: Path) -> Parsed:
    table = read_table(path, TEXTS, CORNERS)
    require_pixels(table, path)
    faults = table.faults_by(0)
    # VoTT writes a name as in a URL, such as `a%20b.jpg`.
    records = {
        name: Record(name, errors=faults.get(name, []), spellings=(name, unquote(name)))
        for name in (*table.texts[0].values, *faults)
    }
    for (image, label), xyxy, line in table.rows():
        records[image].objects.append(Labelled(tidy_name(label), xyxy, line))
    return Parsed(list(records.values()))


def _is_export(path: Path) -> bool:
    """With sizes it is TensorFlow's CSV, and with scores it holds detections."""
    return has_columns(path, TEXTS + CORNERS) and not (
        has_columns(path, SIDES) or has_columns(path, [_SCORE])
    )


FORMAT = PerSplitFormat(TABLE_SUFFIXES, _is_export, parse, "vott-csv-export")
