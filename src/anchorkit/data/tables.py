"""Named columns from CSV files as spreadsheets and scripts save them, a few thousand rows at a time."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data.documents import parse_number
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import MEGABYTE, text_chunks
from anchorkit.geometry import Bools, Floats, Ints

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
MAX_TABLE_BYTES = 4096 * MEGABYTE  # once unpacked
MAX_LINE = MEGABYTE
MAX_FAULTS = 100_000  # past this, the first is raised without reading on
_HEADER_WITHIN = 50  # lines
_BLOCK = 2**17  # bytes
_LINES_A_CELL = 100
_QUOTED = re.compile(r'"(?<![^,;|\s]")[^"]*+(?:""[^"]*+)*+("?)')  # a quote opens a cell only at its start

Spellings = Sequence[Sequence[str]]
_Fault = tuple[str, AnchorkitError]


class TextColumn(NamedTuple):
    """`values` numbers each distinct text, and `codes` gives each row's."""

    values: dict[str, int]
    codes: Ints


class Table(NamedTuple):
    """The sound rows, and the errors of the others by their first text, which names the image."""

    texts: list[TextColumn]
    numbers: Floats
    lines: Ints
    faults: dict[str, list[AnchorkitError]]

    def rows(self, keep: Bools | None = None) -> Iterator[tuple[list[str], list[float], int]]:
        """Return the texts, numbers and line of each sound row, or of those that `keep` marks."""
        chosen = slice(None) if keep is None else keep
        texts = [np.array(list(column.values), object)[column.codes[chosen]] for column in self.texts]
        return zip(
            np.column_stack(texts).tolist(),
            self.numbers[chosen].tolist(),
            self.lines[chosen].tolist(),
            strict=True,
        )


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    positions: list[int]
    texts: int = 0  # how many of the wanted columns hold text; they come first
    required: int = 0  # how many of the text columns must be filled in
    fractions: bool = False


class _Rows(NamedTuple):
    texts: Sequence[Sequence[str]]  # by column
    numbers: Floats
    lines: Ints


def has_columns(path: Path, columns: Spellings) -> bool:
    try:
        with closing(_blocks(path, "replace")) as blocks:
            return bool(_find_header(_top(blocks), columns, path))
    except AnchorkitError:
        return False


def read_table(
    path: Path, texts: Spellings, numbers: Spellings, *, optional: int = 0, fractions: bool = False
) -> Table:
    """Read the named columns, each given by its spellings in lower case, without spaces or underscores.

    The last `optional` text columns may have empty cells. Among `fractions`, a comma is always decimal.
    """
    values: list[dict[str, int]] = [{} for _ in texts]
    codes: list[list[Ints]] = [[np.empty(0, np.int32)] for _ in texts]
    blocks: list[Floats] = [np.empty((0, len(numbers)))]
    lines: list[Ints] = [np.empty(0, np.int64)]
    faults: list[_Fault] = []
    with closing(_blocks(path, "strict")) as runs:
        top = _top(runs)
        header = _find_header(top, [*texts, *numbers], path)
        header = header._replace(texts=len(texts), required=len(texts) - optional, fractions=fractions)
        first = header.line + 1
        for block in filter(None, chain([top[header.line :]], runs)):
            rows = _clean_rows(block, first, header) or _sifted_rows(block, first, header, path, faults)
            for known, column, coded in zip(values, rows.texts, codes, strict=False):
                code_of = {text: known.setdefault(text.strip(), len(known)) for text in dict.fromkeys(column)}
                coded.append(np.fromiter(map(code_of.__getitem__, column), np.int32, len(column)))
            blocks.append(rows.numbers)
            lines.append(rows.lines)
            first += len(block)
    columns = [TextColumn(known, np.concatenate(coded)) for known, coded in zip(values, codes, strict=True)]
    errors: dict[str, list[AnchorkitError]] = {}
    for image, error in faults:
        errors.setdefault(image, []).append(error)
    return Table(columns, np.concatenate(blocks), np.concatenate(lines), errors)


def _top(blocks: Iterator[list[str]]) -> list[str]:
    """Return enough of the first blocks to hold the header."""
    lines: list[str] = []
    for block in blocks:
        lines += block
        if len(lines) >= _HEADER_WITHIN:
            break
    return lines


def _find_header(lines: list[str], columns: Spellings, path: Path) -> _Header:
    """Find the first line that names every column, with whichever separator makes it do so."""
    for number, whole in enumerate(lines[:_HEADER_WITHIN], 1):
        line = whole[: csv.field_size_limit() - 1]
        for delimiter in ",;\t| ":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter == " "), [])
            names = [re.sub(r"[\s_\"'-]", "", cell.lower()) for cell in cells]
            found = [next((names.index(name) for name in column if name in names), -1) for column in columns]
            if min(found) >= 0:
                return _Header(number, delimiter, cells, found)
    wanted = ", ".join(column[0] for column in columns)
    raise AnchorkitError("no header is found", f"Name these columns in the first row: {wanted}.", path, 1)


def _blocks(path: Path, errors: str) -> Generator[list[str], None, None]:
    """Yield blocks of whole rows, as lines. A small archive that unpacks past the limits is refused early."""
    total = 0
    rest = ""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for chunk in text_chunks(file, _BLOCK, errors):
                total += len(chunk)
                text = rest + chunk
                *block, rest = io.StringIO(text, newline="").readlines()
                if len(rest) > MAX_LINE or total > MAX_TABLE_BYTES:
                    limits = f"{MAX_LINE // MEGABYTE} MB a line and {MAX_TABLE_BYTES // MEGABYTE:,} MB in all"
                    raise AnchorkitError(f"the table is over the limits of {limits}", "Split the file.", path)
                quoted = deque(_QUOTED.finditer(text, 0, len(text) - len(rest)) if '"' in text else (), 1)
                if quoted and not quoted[0][1]:  # the cell goes on, so its row must wait
                    held = len(io.StringIO(quoted[0][0], newline="").readlines())
                    if held < _LINES_A_CELL:
                        block, rest = block[:-held], "".join(block[-held:]) + rest
                if block:
                    yield block
    except UnicodeDecodeError as error:
        raise AnchorkitError("this is not UTF-8 text", "Save the file as CSV in UTF-8.", path) from error
    except (OSError, EOFError, zlib.error) as error:
        raise AnchorkitError(f"cannot be read: {error}", "Copy or export it again.", path) from error
    yield io.StringIO(rest, newline="").readlines()


def _clean_rows(block: list[str], first: int, header: _Header) -> _Rows | None:
    """Read the block with NumPy's fast reader. Return None if any line needs a closer look."""
    texts = header.texts
    if texts == len(header.positions):
        return None  # it is only faster for numbers
    kinds = ["f8" if place in header.positions[texts:] else "O" for place in range(len(header.cells))]
    try:
        with warnings.catch_warnings(action="ignore"):  # of a block with no rows
            table = np.loadtxt(block, ",".join(kinds), None, header.delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    words = [table[f"f{place}"].tolist() for place in header.positions[:texts]]
    numbers = np.column_stack([table[f"f{place}"] for place in header.positions[texts:]])
    plain = all(
        text.strip() and '"' not in text for column in words[: header.required] for text in set(column)
    )
    if len(table) != len(block) or not plain or not np.isfinite(numbers).all():
        return None
    return _Rows(words, numbers, first + np.arange(len(block)))


def _sifted_rows(block: list[str], first: int, header: _Header, path: Path, faults: list[_Fault]) -> _Rows:
    """Read the block row by row. Empty rows, comments and repeated headers are passed over."""
    reader = csv.reader(block, delimiter=header.delimiter, skipinitialspace=True)
    texts = header.texts
    words, numbers, lines = [], [], []
    line = first
    try:
        for row in reader:
            cells = [row[place].strip() if place < len(row) else "" for place in header.positions]
            try:
                if "".join(row).strip() and row != header.cells and (len(row) > 1 or row[0][0] != "#"):
                    numbers.append(_numbers(row, cells, header, texts))
                    words.append(cells[:texts])
                    lines.append(line)
            except ValueError as error:
                remedy = "Fill in every column, and quote any text that holds the separator."
                faults.append((cells[0], AnchorkitError(str(error), remedy, path, line)))
            line = first + reader.line_num
    except csv.Error as error:
        raise AnchorkitError(f"broken CSV: {error}", "Check its quotes.", path, line) from error
    if len(faults) > MAX_FAULTS:
        raise faults[0][1]
    shape = len(lines), len(header.positions) - texts
    return _Rows(list(zip(*words, strict=True)), np.reshape(numbers, shape), np.array(lines, np.int64))


def _numbers(row: list[str], cells: list[str], header: _Header, texts: int) -> list[float]:
    """Return the numbers among a row's wanted `cells`. Raises ValueError to say what is wrong with it."""
    if "".join(row[len(header.cells) :]).strip():
        raise ValueError(f"the row has {len(row)} cells, and the header {len(header.cells)}")
    columns = [header.cells[place].strip() for place in header.positions]
    for index, cell in enumerate(cells):
        if not cell and not header.required <= index < texts:
            raise ValueError(f"{columns[index]} is empty")
    if any(cell.count("\n") and header.delimiter in cell for cell in cells[:texts]):
        raise ValueError("an unclosed quote runs on over the next rows")
    return [_number(*pair, header.fractions) for pair in zip(cells[texts:], columns[texts:], strict=True)]


def _number(text: str, column: str, fraction: bool) -> float:
    if "," in text and not fraction and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"{column} is {excerpt(text)}, whose comma may mark thousands or decimals")
    try:
        return parse_number(text)
    except ValueError:
        raise ValueError(f"{column} is {excerpt(text)}, not a number") from None
