"""keras-yolo3's lists: a line an image, `path x0,y0,x1,y1,class …`, with the class names in a file beside."""

import re
from pathlib import Path

from anchorkit.data.documents import parse_number
from anchorkit.data.names import MAX_CLASSES, find_names, numbered_names
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.files import numbered_lines, read_text, text_start
from anchorkit.media.headers import IMAGE_SUFFIXES

_PATH_END = re.compile(rf"(?i)({'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?=\s|$)")
_LOOKS_LIKE = re.compile(r"\.\w{3,4}\"?\s+-?[\d.]+(, ?-?[\d.]+){4}\s")


def parse(path: Path) -> Parsed:
    names = find_names(path.parent) or find_names(path.parent / "model_data")
    records: dict[str, Record] = {}
    classes = len(names) if names else MAX_CLASSES
    remedy = f"Write x0,y0,x1,y1,class, with a class from 0{f' to {classes - 1}' if names else ''}."
    highest = 0
    for line, text in numbered_lines(read_text(path)):
        if not (end := _PATH_END.search(text)):
            if records or re.search(r"\d,\d", text):
                raise AnchorkitError(
                    f"{excerpt(text)} names no image", "Start the line with one.", path, line
                )
            continue  # a title
        filename = text[: end.end()].strip('"')
        record = records.setdefault(filename, Record(filename))
        for box in text[end.end() :].replace(", ", ",").split():
            try:
                *xyxy, number = map(parse_number, box.split(","))
                if len(xyxy) != 4 or not number.is_integer() or not 0 <= number < classes:
                    raise ValueError(box)
            except ValueError:
                record.fail(f"cannot use the box {excerpt(box)}", remedy, path, line)
                continue
            highest = max(highest, int(number))
            record.objects.append(Labelled(names[int(number)] if names else str(int(number)), xyxy, line))
    if not names:
        notices.warning(f"No classes.txt or .names is beside {path}, so classes are numbered.")
    return Parsed(list(records.values()), names or numbered_names(highest + 1))


def _is_list(path: Path) -> bool:
    return bool(_LOOKS_LIKE.search(text_start(path, 65_536) + "\n"))


FORMAT = PerSplitFormat((".txt",), _is_list, parse)
