"""WIDER FACE: one text file a split. Each image has its path, its number of faces, and then a row a face."""

import re
from pathlib import Path

from anchorkit.data.documents import Row, is_number, parse_number, split_rows
from anchorkit.data.names import tidy_name
from anchorkit.data.per_split import Parsed, PerSplitFormat
from anchorkit.data.records import Labelled, Record
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import numbered_lines, read_text, text_start
from anchorkit.media.headers import IMAGE_SUFFIXES

_FOLDER = "wider_face_split"
_SUFFIXES = tuple(IMAGE_SUFFIXES)
_LOOKS_LIKE = re.compile(r"\.\w{3,4}[\"\s,;]*[\r\n]\W*\d+[\"\s,;]*[\r\n][\"\s]*(-?[\d.]+[\"\t ,;]+){3}-?\d")
_INVALID = 7  # the place of this flag in a row, after the box, blur, expression and illumination


def parse(path: Path) -> Parsed:
    blocks: list[tuple[str, int, list[Row]]] = []
    for line, text in numbered_lines(read_text(path)):
        if (name := text.strip("\"',; \t")).lower().endswith(_SUFFIXES):
            blocks.append((name, line, []))
        elif blocks:
            blocks[-1][2].extend((line, cells, text) for _, cells, _ in split_rows(text))
        elif is_number(name.partition(" ")[0]):
            raise AnchorkitError("these numbers follow no image", "Start with an image's path.", path, line)
    folder = re.sub(r"(?i)wider_face_(\w+)_bbx_gt.*", r"WIDER_\1", path.name)
    # The image is below its split's folder, which lies beside `wider_face_split`.
    records = [Record(name, spellings=(f"{folder}/images/{name}", name)) for name, _, _ in blocks]
    for record, (_, line, rows) in zip(records, blocks, strict=True):
        _add_faces(record, line, rows, path)
    return Parsed(records, homes=[path.parent.parent] if path.parent.name.lower() == _FOLDER else [])


def _add_faces(record: Record, start: int, rows: list[Row], path: Path) -> None:
    count = rows[0][1] if rows else []
    faces = rows[1:]
    if count == ["0"] and len(faces) == 1 and set(faces[0][1]) == {"0"}:
        return  # an image without faces still has one row, of zeros
    if count != [str(len(faces))]:
        message = f"{record.filename} has {len(faces)} rows, and its count is {excerpt(' '.join(count))}"
        record.fail(message, "Put the number of faces below the path.", path, start)
    for line, cells, text in faces:
        label = cells.pop() if len(cells) in (5, 11) and not is_number(cells[-1]) else "face"  # CVAT adds it
        if len(cells) not in (4, 10) or not all(map(is_number, cells)):
            remedy = "Write `x y width height`, with or without WIDER FACE's six attributes."
            record.fail(f"cannot read {excerpt(text)}", remedy, path, line)
            continue
        x, y, width, height = map(parse_number, cells[:4])
        invalid = len(cells) > _INVALID and parse_number(cells[_INVALID]) > 0
        # A negative side gives a box without area, so that one slip does not stop a published dataset.
        xyxy = (x, y, x + max(width, 0), y + max(height, 0))
        record.objects.append(Labelled(tidy_name(label), xyxy, line, crowd=invalid))


def _is_list(path: Path) -> bool:
    return bool(_LOOKS_LIKE.search(re.sub(r"\s*[\r\n]\s*", "\n", text_start(path, 4096))))


FORMAT = PerSplitFormat((".txt",), _is_list, parse, _FOLDER)
