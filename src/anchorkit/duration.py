"""Lengths of time as people write them."""

import re

from anchorkit.errors import AnchorkitError

_UNITS = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) ?(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?) ?"


def parse_duration(value: str | float) -> float:
    """Return the seconds in `90s`, `10m` or `1h30m`, or a number. Text needs its unit."""
    seconds = 0.0
    if not isinstance(value, str):
        seconds = value
    elif re.fullmatch(f"(?:{_PART})+", text := value.strip().lower()):
        seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text))
    if not 0 < seconds < 1e9:
        raise AnchorkitError(f"{value!r} is not a length of time", "Write it like 90s, 10m or 1h30m.")
    return seconds


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
