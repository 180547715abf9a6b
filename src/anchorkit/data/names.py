"""Class names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from anchorkit.data.folders import Folders
from anchorkit.data.standard_names import coco_spelling
from anchorkit.errors import AnchorkitError, Problem, Severity, notices
from anchorkit.files import MEGABYTE, numbered_lines, read_text

MAX_CLASSES = 100_000
NAMES_FILES = ("classes.txt", "_classes.txt", "_darknet.labels", "labels.txt", "names.txt")
_MOST_LISTED = 80


def tidy_name(text: str) -> str:
    """Put a name on one line, as a `.names` file must hold it, with its accents in one encoding."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


class Unnamed(tuple[str, ...]):
    """The numbers "0", "1", … standing in for classes that no file names.

    The type tells them from classes whose real names are those digits, so pass the object on as it is.
    """

    __slots__ = ()


def read_names(path: Path, *, literal: bool = False) -> tuple[str, ...]:
    """Read one class name a line. Empty lines are not classes.

    Args:
        path: A `.names` file, which is read as written, as Darknet reads it. Any other list may number
            its lines from 0, as in `0 cat`, and those numbers are then no part of the names.
        literal: Read the file as written, whatever its suffix.
    """
    names = tuple(tidy_name(line) for _, line in numbered_lines(read_text(path, 16 * MEGABYTE)))
    if not 0 < len(names) <= MAX_CLASSES:
        raise AnchorkitError(
            f"{len(names):,} class names", f"List from 1 to {MAX_CLASSES:,}, one a line.", path
        )
    if literal or path.suffix.lower() == ".names":
        return from_stored(names)
    return without_count(names)


def without_count(names: Sequence[str]) -> tuple[str, ...]:
    """Drop the names' leading numbers, if all have one, those count from 0 and the rest differ."""
    counted = [re.fullmatch(rf"{number} ?[:,; ] ?(.+)", name) for number, name in enumerate(names)]
    bare = tuple(match[1] for match in counted if match)
    return bare if len(set(bare)) == len(names) else tuple(names)


def to_stored(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names as files hold them, where unnamed classes are `unnamed 0`, `unnamed 1`, …"""
    return tuple(f"unnamed {number}" for number in names) if are_numbered(names) else names


def from_stored(stored: tuple[str, ...]) -> tuple[str, ...]:
    """Undo `to_stored`."""
    numbered = numbered_names(len(stored))
    return numbered if stored == to_stored(numbered) else stored


def with_unused_positions(names: Sequence[str]) -> Sequence[str]:
    """Put stored classes without names back in their places, for a format that lists only those in use."""
    matches = [re.fullmatch(r"unnamed (0|[1-9][0-9]{0,4})", name) for name in names]
    if not names or not all(matches):
        return names
    return to_stored(numbered_names(max(int(match[1]) for match in matches if match) + 1))


def find_names(folder: Path, folders: Folders | None = None) -> tuple[str, ...] | None:
    """Read the names in a folder's `.names` or `classes.txt` files, which must agree."""
    folders = folders or Folders()
    files = [*folders.files(folder, ".names"), *filter(None, [folders.child(folder, *NAMES_FILES)])]
    lists = [read_names(file) for file in files]
    if len(set(map(without_count, lists))) > 1:
        listed = ", ".join(file.name for file in files)
        raise AnchorkitError(f"{listed} name the classes differently", "Keep only this dataset's.", folder)
    return lists[0] if lists else None


def numbers_of(wanted: Iterable[str], names: Sequence[str]) -> list[int]:
    """Return each wanted name's index in `names`, or −1.

    An exact spelling comes before another letter case. A class of COCO or VOC is also found by its other
    spelling, as `sofa` finds `couch`, unless that one is wanted too.
    """
    known = {name.lower(): number for number, name in enumerate(names)}
    known |= {name: number for number, name in enumerate(names)}
    wanted = list(wanted)
    numbers = [known.get(name, known.get(name.lower(), -1)) for name in wanted]
    taken = set(numbers)
    if -1 not in taken:
        return numbers
    spare = {coco_spelling(name): number for number, name in enumerate(names) if number not in taken}
    spare.pop(None, None)
    return [
        spare.get(coco_spelling(name), -1) if number < 0 else number
        for name, number in zip(wanted, numbers, strict=True)
    ]


def class_numbers(names: Sequence[str], classes: str | Sequence[str | int]) -> list[int]:
    """Return the positions of classes that are given in a list, or separated by commas.

    An integer is a position. Text is a name, in any letter case, or else a position.
    """
    numbers = set()
    for item in [classes] if isinstance(classes, str) else classes:
        words = [str(item)] if item in names else list(filter(None, map(tidy_name, str(item).split(","))))
        by_name = numbers_of(words, names) if isinstance(item, str) else [-1]
        by_number = numbers_of(words, numbered_names(len(names)))
        for word, named, counted in zip(words, by_name, by_number, strict=True):
            if max(named, counted) < 0:
                listed = ", ".join(names[:_MOST_LISTED]) + (", …" if len(names) > _MOST_LISTED else "")
                raise AnchorkitError(f"there is no class {word!r}", f"Choose from: {listed}.")
            if named >= 0 and counted not in (-1, named):
                notices.warning(
                    f"{word!r} is taken as a class's name, and not as the number of {names[counted]!r}."
                )
            numbers.add(named if named >= 0 else counted)
    if len(classes) and not numbers:
        raise AnchorkitError("no class is named", "Give names or numbers, with commas between them.")
    return sorted(numbers)


def numbered_names(count: int) -> tuple[str, ...]:
    """Return what classes are called when nothing names them."""
    return Unnamed(map(str, range(count)))


def are_numbered(names: Sequence[str]) -> bool:
    """Return whether the classes have only positions. Classes that a file names with digits do not."""
    return isinstance(names, Unnamed)


def name_problems(names: Sequence[str], path: Path) -> Iterator[Problem]:
    """Two classes of one name are an error, and two that differ only in letter case are suspect."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.get(name.lower())) and name != "dont_show":  # how Darknet's users hide classes
            severity: Severity = "error" if other == name else "warning"
            message = f"two classes are named {name!r}" + ("" if other == name else f" and {other!r}")
            yield Problem(severity, "classes named alike", message, path, None, "Merge them, or rename one.")
        seen[name.lower()] = name
