"""XML, YAML, JSON and rows of numbers from users' files, parsed within limits and never executed."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, cast

import msgspec
import yaml
from lxml import etree

from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import MAX_TEXT_BYTES, MEGABYTE, numbered_lines, read_bytes, read_text, text_start

MAX_JSON_BYTES = 2048 * MEGABYTE
MAX_YAML_BYTES = 4 * MEGABYTE
MAX_YAML_DEPTH = 32
MAX_YAML_ALIASES = 100

Element = etree._Element
Row = tuple[int, list[str], str]  # its line number, its cells and its text


def parse_number(text: str) -> float:
    """Read a finite number, with a decimal point or a decimal comma. Raises ValueError for anything else."""
    value = float(text.replace(",", "."))
    if not math.isfinite(value) or "_" in text:
        raise ValueError(text)
    return value


def is_number(text: str) -> bool:
    """Return whether `parse_number` accepts the text."""
    try:
        parse_number(text)
    except ValueError:
        return False
    return True


def _split_cells(line: str) -> list[str]:
    """Spaces, tabs, semicolons or bars separate values. Commas do only where nothing else does."""
    content = line.partition("#")[0].strip()
    cells = re.split(r",?[\s;|]+,?", content)
    if len(cells) == 1 and len(content) < csv.field_size_limit():
        cells = next(csv.reader(cells))
    return [stripped for cell in cells if (stripped := cell.strip("\"',"))]


def _is_heading(cells: list[str]) -> bool:
    """Return whether a line is words, and not a row of numbers with a slip in it."""
    return (
        cells[0][0].isalpha()
        and not any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in cells)
        and sum(is_number(part) for cell in cells for part in cell.split(",")) < 3
    )


def data_rows(path: Path) -> list[Row]:
    """Return each row's line, cells and text. A title may stand above the rows, but not alone."""
    return list(split_rows(read_text(path)))


def split_rows(content: str) -> Iterator[Row]:
    """Yield the rows of a text as `data_rows` gives them, one at a time."""
    rows = ((line, cells, text) for line, text in numbered_lines(content) if (cells := _split_cells(text)))
    titles = []
    for row in rows:
        if not _is_heading(row[1]):
            yield row
            yield from rows
            return
        titles.append(row)
    yield from titles


def first_rows(path: Path) -> list[list[str]]:
    """Return the cells of a file's first few rows, to tell its format by."""
    try:
        return [cells for _, cells, _ in islice(split_rows(text_start(path, 4096)), 5)]
    except OSError:
        return []


def read_json[T](path: Path, shape: type[T], what: str) -> T:
    return decode_json(read_text(path, MAX_JSON_BYTES), shape, what, path)


def decode_json[T](text: str, shape: type[T], what: str, path: Path, line: int | None = None) -> T:
    """Decode JSON of a known `shape`. Fields that it does not name are passed over without being loaded."""
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        if line is None and (place := re.search(r"\(byte (\d+)\)", str(error))):
            line = text.encode().count(b"\n", 0, int(place[1])) + 1
        remedy = "Mend or export it again."
        raise AnchorkitError(f"cannot be read as {what}: {error}", remedy, path, line) from error


def read_xml(path: Path) -> Element:
    """Return the root element, with every tag in lower case and without its namespace."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(read_bytes(path, MAX_TEXT_BYTES).lstrip(b" \t\r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise AnchorkitError(
            f"broken XML: {error.msg}", "Mend or export it again.", path, error.lineno
        ) from error
    for element in root.iter():
        if not isinstance(element.tag, str):
            raise AnchorkitError(
                "XML entities are refused", "Write the text in full.", path, line_of(element)
            )
        if not element.tag.islower() or element.tag[0] == "{":
            element.tag = element.tag.rpartition("}")[2].lower()
    return root


def line_of(element: Element) -> int:
    return cast(int, element.sourceline)


def xml_number(parent: Element, tag: str, path: Path) -> float:
    element = parent.find(tag)
    if element is None:
        raise AnchorkitError(f"<{parent.tag}> has no <{tag}>", "Add it.", path, line_of(parent))
    text = element.text or ""
    try:
        return parse_number(text)
    except ValueError:
        raise AnchorkitError(
            f"<{tag}> is {excerpt(text)}", "Write a number.", path, line_of(element)
        ) from None


def read_yaml(path: Path) -> Any:
    """Read nested dicts, lists and strings. Every scalar stays text, so a class named `no` is not False."""
    data = read_bytes(path, MAX_YAML_BYTES)
    try:
        depth = aliases = 0
        for event in yaml.parse(data, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if getattr(event, "tag", None) or depth > MAX_YAML_DEPTH or aliases > MAX_YAML_ALIASES:
                raise AnchorkitError(
                    f"YAML with tags, over {MAX_YAML_ALIASES} aliases or {MAX_YAML_DEPTH} levels is refused",
                    "Write plain keys, lists and values.",
                    path,
                    event.start_mark.line + 1 if event.start_mark else None,
                )
        return yaml.load(data, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        remedy = "Check its indentation, brackets and quotes, and save it as UTF-8."
        raise AnchorkitError(f"broken YAML: {cause}", remedy, path, mark and mark.line + 1) from error
