"""Darknet's cfg text: sections of `key=value` lines."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import MEGABYTE, numbered_lines

MAX_CFG_BYTES = 4 * MEGABYTE
MAX_SECTIONS = 5_000

_ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "max": "maxpool",
    "avg": "avgpool",
    "soft": "softmax",
}


@dataclass(frozen=True)
class Section:
    """One `[name]` and its options, with the lines they came from if they were read from a file."""

    name: str
    options: Mapping[str, str]
    file: Path | None = None
    line: int | None = None
    key_lines: Mapping[str, int] = field(default_factory=dict)

    def updated(self, **options: object) -> "Section":
        return replace(self, options={**self.options, **{key: str(value) for key, value in options.items()}})

    def error(self, message: str, remedy: str, key: str = "") -> AnchorkitError:
        """Return an error that points at the line of `key`, or else at the section's own."""
        return AnchorkitError(message, remedy, self.file, self.key_lines.get(key, self.line))

    def invalid(self, key: str, wanted: str) -> AnchorkitError:
        found = f"{key}={excerpt(self.options[key])}" if key in self.options else f"no {key}"
        return self.error(f"[{self.name}] has {found}", f"Set {key} to {wanted}.", key)

    def numbers(self, key: str) -> list[float]:
        """Return a comma-separated list, which is empty if the key is absent."""
        try:
            values = [float(item) for item in self.options.get(key, "").split(",") if item]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise self.invalid(key, "a number, or numbers separated by commas")
        return values

    def integers(self, key: str) -> list[int]:
        values = self.numbers(key)
        if not all(value.is_integer() for value in values):
            raise self.invalid(key, "whole numbers")
        return [int(value) for value in values]

    def number(self, key: str, default: float | None = None) -> float:
        """Return one number. The key is required if there is no default."""
        if key not in self.options and default is not None:
            return default
        values = self.numbers(key)
        if len(values) != 1:
            raise self.invalid(key, "one number, with a point before any decimals")
        return values[0]

    def integer(self, key: str, default: int | None = None, *, least: int = 1, most: int = 2**20) -> int:
        value = float(self.number(key, default))
        if not value.is_integer() or not least <= value <= most:
            raise self.invalid(key, f"a whole number from {least:,} to {most:,}")
        return int(value)

    def flag(self, key: str, default: bool = False) -> bool:
        return self.number(key, default) != 0

    def choice(self, key: str, default: str, choices: Collection[str]) -> str:
        value = self.options.get(key, default).lower()
        if value not in choices:
            raise self.invalid(key, f"one that anchorkit supports: {', '.join(choices)}")
        return value

    def refuse(self, **neutral: float | None) -> None:
        """Refuse options that would change the output and that we lack, unless they hold a neutral value."""
        for key, harmless in neutral.items():
            if key in self.options and (harmless is None or self.number(key) != harmless):
                raise self.error(
                    f"[{self.name}] {key}={excerpt(self.options[key])} is not supported",
                    "It changes the result, so it cannot be ignored. Use a cfg without it.",
                    key,
                )


def section(name: str, **options: object) -> Section:
    return Section(name, {}).updated(**options)


def parse_cfg(text: str, file: Path | None = None) -> tuple[Section, ...]:
    """Return the sections in order. As in Darknet, spaces vanish and the first of a repeated key holds.

    Beyond Darknet, a comment may follow a value and letter case is free.
    """
    found: list[tuple[str, int, dict[str, str], dict[str, int]]] = []
    for number, line in numbered_lines(text.removeprefix("\ufeff")):
        content = "".join(re.split("[#;]", line, maxsplit=1)[0].split())
        key, equals, value = content.partition("=")
        if content.startswith("[") and content.endswith("]"):
            name = content[1:-1].lower()
            found.append((_ALIASES.get(name, name), number, {}, {}))
            if len(found) > MAX_SECTIONS:
                raise AnchorkitError(f"over {MAX_SECTIONS:,} sections", "Use a smaller cfg.", file, number)
        elif key and equals and found:
            _, _, options, key_lines = found[-1]
            options.setdefault(key.lower(), value)
            key_lines.setdefault(key.lower(), number)
        elif content:
            raise AnchorkitError(
                f"cannot read {excerpt(line)}",
                "A cfg starts with [net], and holds [sections], key=value lines and # comments.",
                file,
                number,
            )
    return tuple(Section(name, options, file, line, key_lines) for name, line, options, key_lines in found)


def edit_cfg(text: str, changes: Iterable[tuple[Section, Mapping[str, object]]]) -> str:
    """Set options in the text from which these sections were parsed, and keep every other byte."""
    lines = text.splitlines(keepends=True)
    line_end = lines[0][len(lines[0].rstrip("\r\n")) :]
    starts = sorted(part.line or 0 for part in parse_cfg(text))
    for part, options in changes:
        assert part.line is not None
        end = next((start - 1 for start in starts if start > part.line), len(lines))
        for key, value in options.items():
            if key not in part.options:
                lines[part.line - 1] = (
                    f"{lines[part.line - 1].rstrip(line_end)}{line_end}{key}={value}{line_end}"
                )
            # A repeated key is set each time, since readers differ on which one holds.
            for index in range(part.line, end):
                old = re.match(rf"(?i)(\s*{key}\s*=[ \t]*)([^#;]*[^#;\s])?", lines[index])
                if old and "".join((old[2] or "").split()) != "".join(str(value).split()):
                    lines[index] = f"{old[1]}{value}{lines[index][old.end() :]}"
    return "".join(lines)


def format_section(part: Section) -> str:
    return f"[{part.name}]\n" + "".join(f"{key}={value}\n" for key, value in part.options.items())


def format_number(value: float, decimals: int) -> str:
    """Write a number without trailing zeros or an exponent."""
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def format_pairs(pairs: Iterable[Iterable[float]], decimals: int) -> str:
    """Write anchors as a cfg lists them: `10,14, 23.5,27`."""
    return ", ".join(",".join(format_number(side, decimals) for side in pair) for pair in pairs)


def format_mask(mask: Iterable[int]) -> str:
    return ",".join(map(str, mask))
