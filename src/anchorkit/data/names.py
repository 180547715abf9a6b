"""Class names."""

import re
import unicodedata
from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE, numbered_lines, read_text

MAX_CLASSES = 100_000


def tidy_name(text: str) -> str:
    """A name on one line, as a `.names` file must hold it, with its accents in one encoding."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def read_names(path: Path) -> tuple[str, ...]:
    """One name a line. Empty lines are not classes, and a count from 0 is not part of the names."""
    names = tuple(tidy_name(line) for _, line in numbered_lines(read_text(path, 16 * MEGABYTE)))
    if not 0 < len(names) <= MAX_CLASSES:
        raise AnchorkitError(
            f"{len(names):,} class names", f"List from 1 to {MAX_CLASSES:,}, one a line.", path
        )
    counted = [re.fullmatch(rf"{number} ?[:,; ] ?(.+)", name) for number, name in enumerate(names)]
    return tuple(match[1] for match in counted if match) if all(counted) else names


def numbered_names(count: int) -> tuple[str, ...]:
    """What classes are called when nothing names them."""
    return tuple(map(str, range(count)))


def are_numbered(names: tuple[str, ...]) -> bool:
    return names == numbered_names(len(names))
