"""MOTChallenge: a folder a sequence, with its frames in `img1` and a row a box in `gt/gt.txt`."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from anchorkit.data.documents import first_rows, is_number, parse_number, split_rows
from anchorkit.data.folders import IMAGE_FOLDERS, Folders
from anchorkit.data.names import read_names
from anchorkit.data.per_split import Parsed, PerSplitSource
from anchorkit.data.records import Labelled, Record, stated_size
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.files import MEGABYTE, read_text
from anchorkit.media.headers import IMAGE_SUFFIXES

MAX_FRAMES = 1_000_000  # that `seqinfo.ini` may state
# The classes of MOT16 and later, which count from 1.
_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non-motorized vehicle"),
    *("static person", "distractor", "occluder", "occluder on the ground", "occluder full", "reflection"),
    "crowd",
)
# The benchmark does not count a detection of one of these against a pedestrian detector.
_LIKE_PEDESTRIANS = ("pedestrian", "person on vehicle", "static person", "distractor", "reflection", "crowd")
_REMEDY = (
    "Write MOT's `frame,id,left,top,width,height,consider,class,visibility`; name classes in labels.txt."
)


def parse(path: Path, images: Path | None, alone: bool, folders: Folders) -> Parsed:
    """Read one sequence's labels. Only if it is `alone` can `images` hold the frames themselves."""
    sequence = path.absolute().parent
    if sequence.name.lower() == "gt":
        sequence = sequence.parent
    ini = folders.child(sequence, "seqinfo.ini")
    info = dict(re.findall(r"(?m)^(\w+) *= *(\S+)", read_text(ini, MEGABYTE).lower())) if ini else {}
    names_file = folders.child(path.parent, "labels.txt")
    names = read_names(names_file) if names_file else ()
    # MOT20 alone excuses a detection of a non-motorized vehicle too.
    is_mot20 = info.get("name", sequence.name.lower()).startswith("mot20")
    records = _records(
        path, names, (*_LIKE_PEDESTRIANS, "non-motorized vehicle") if is_mot20 else _LIKE_PEDESTRIANS
    )

    roots = [images / sequence.name] if images else [sequence]
    if images and alone:
        roots.append(images)
    homes = [folders.child(root, info.get("imdir", "img1"), *IMAGE_FOLDERS) or root for root in roots]
    files = next(filter(None, (folders.files(home, *IMAGE_SUFFIXES) for home in homes)), [])
    frames = _frames(files, 0 in records)
    length, width, height = (
        parse_number(info[key]) if is_number(info.get(key, "")) else 0
        for key in ("seqlength", "imwidth", "imheight")
    )
    if length > MAX_FRAMES:
        raise AnchorkitError(f"seqLength is over the limit of {MAX_FRAMES:,}", "Split the sequence.", ini)
    for frame in frames or range(1, int(length) + 1):
        records.setdefault(frame, Record())
    for frame, record in records.items():
        record.filename = f"{sequence.name}/{frames[frame].name if frame in frames else f'{frame:06d}'}"
        record.spellings = [str(frames[frame].absolute())] if frame in frames else []
        record.size = stated_size(width, height) if width else None
    return Parsed(list(records.values()), names)


def _records(path: Path, names: Sequence[str], excusing: Sequence[str]) -> dict[int, Record]:
    """Return a record for each frame that has rows. Ignored boxes of `excusing` classes become crowds."""
    records: dict[int, Record] = {}
    columns = 0
    for line, cells, text in split_rows(read_text(path)):
        if not is_number(cells[0]) or not (frame := parse_number(cells[0])).is_integer():
            raise AnchorkitError(f"{excerpt(text)} starts with no frame number", _REMEDY, path, line)
        record = records.setdefault(int(frame), Record())
        columns = columns or len(cells)  # an empty cell would shift those after it
        try:
            _, x, y, width, height, *rest = map(parse_number, cells[1:])
            # MOT15's rows have ten values, and end with a place in the world instead of a class.
            number = rest[1] if len(rest) in (2, 3) and rest[1] != -1 else 1
            if len(cells) != columns or len(rest) > 4 or number not in range(1, len(names or _CLASSES) + 1):
                raise ValueError(text)
        except ValueError:
            record.fail(f"cannot read {excerpt(text)}", _REMEDY, path, line)
            continue
        name = (names or _CLASSES)[int(number) - 1]
        ignored = rest[:1] == [0]
        if ignored and not names:
            if name not in excusing:
                record.warnings.append(("boxes not to be considered (left out)", f"this is a {name}", line))
                continue
            name = _CLASSES[0]
        record.objects.append(Labelled(name, (x, y, x + width, y + height), line, crowd=ignored))
    return records


def _frames(files: Sequence[Path], from_zero: bool) -> dict[int, Path]:
    """Return the images by frame number, which is their name if they are named as MOT's are."""
    numbered = {int(file.stem): file for file in files if file.stem.isdecimal()}
    if not files or (numbered and (from_zero or 0 not in numbered)):
        return numbered
    ordered = sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))
    first = 0 if from_zero else 1
    notices.warning(f"Frames are counted in the order of their names, with {ordered[0]} as frame {first}.")
    return dict(enumerate(ordered, first))


def _is_truth(path: Path) -> bool:
    """Return whether a file holds MOT ground truth.

    The name matters too, since a tracker's results and `det.txt` have rows of the same form.
    """
    named = path.suffix.lower() == ".txt" and (path.stem.lower() == "gt" or path.parent.name.lower() == "gt")
    return named and any(
        6 <= len(cells) <= 10 and all(map(is_number, cells)) and max(map(parse_number, cells[4:6])) >= 2
        for cells in first_rows(path)
    )


def open_mot(path: Path, images: Path | None, folders: Folders) -> PerSplitSource | None:
    """Open a `gt.txt`, a sequence, a folder of sequences, or split folders of them."""

    def truths(folder: Path) -> list[Path]:
        homes = (folders.child(place, "gt") or place for place in (folder, *folders.subfolders(folder)))
        found = (folders.child(home, "gt.txt") for home in dict.fromkeys(homes))
        return [file for file in found if file and _is_truth(file)]

    files = folders.by_split(path, truths)
    if not any(map(standard_split, files)):
        files = {"": [path] if path.is_file() and _is_truth(path) else truths(path)}
    count = sum(map(len, files.values()))
    reader = partial(parse, images=images, alone=count == 1, folders=folders)
    return PerSplitSource(path, files, images, folders, reader) if count else None
