"""Darknet's style of arguments: flags with one dash, anywhere among the words."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anchorkit.errors import AnchorkitError, excerpt, notices

# Darknet's flags, by the type of their value. Ours are the last line.
_TYPES: dict[str, type] = {
    **dict.fromkeys(
        ["dont_show", "show", "show_imgs", "letter_box", "map", "ext_output", "save_labels"], bool
    ),
    **dict.fromkeys(["clear", "nogpu", "benchmark", "benchmark_layers", "dontdraw_bbox"], bool),
    **dict.fromkeys(["num_of_clusters", "width", "height", "points", "mAP_epochs", "i", "num_clusters"], int),
    **dict.fromkeys(["mjpeg_port", "json_port", "c", "s", "avgframes", "time_limit_sec"], int),
    **dict.fromkeys(["thresh", "iou_thresh", "hier"], float),
    **dict.fromkeys(["out", "gpus", "chart", "prefix", "out_filename", "filelist", "output_dir"], str),
    **{"skip-bad": bool, "seed": int},
}
_ALWAYS_MET = ("dont_show", "nogpu")


class Arguments(NamedTuple):
    words: list[str]
    flags: dict[str, Any]

    def path(self, position: int) -> Path:
        return Path(self.words[position])


def parse(given: Sequence[str], usage: str, defaults: Mapping[str, object]) -> Arguments:
    """`usage` names the words, optional ones in brackets, and `defaults` the flags that are honoured.

    Another of Darknet's flags changes no result of this command, and is named in a notice.
    """
    words, flags, pending = [], dict(defaults), [text.rstrip("\r") for text in reversed(given)]
    remedy = f"Usage: anchorkit {usage}"
    while pending:
        text = pending.pop()
        if not re.match("--?[A-Za-z]", text):
            words.append(text)
            continue
        name, equals, value = text.lstrip("-").partition("=")
        if name not in _TYPES:
            raise AnchorkitError(f"the flag {excerpt(text)} is not supported", remedy)
        flags[name] = True
        if _TYPES[name] is not bool:
            if not equals and not pending:
                raise AnchorkitError(f"-{name} has no value", remedy)
            flags[name] = _converted(name, value if equals else pending.pop())
        if name not in defaults and name not in _ALWAYS_MET:
            notices.warning(f"-{name} is not honoured by this command, which goes on without it.")
    expected = re.findall(r"\[?\b[A-Z]+\b\]?", re.split(r" \[?-", usage)[0])
    if not sum("[" not in word for word in expected) <= len(words) <= len(expected):
        raise AnchorkitError(f"expected {' '.join(expected) or 'only flags'}, but found {words}", remedy)
    return Arguments(words, flags)


def _converted(name: str, text: str) -> object:
    try:
        value = _TYPES[name](text)
        if isinstance(value, str) or (math.isfinite(value) and (value >= 0 or name == "i")):
            return value
    except (OverflowError, ValueError):
        pass
    kind = (
        "a whole number from 0"
        if _TYPES[name] is int
        else "a number from 0, with a point before any decimals"
    )
    raise AnchorkitError(f"-{name} is {excerpt(text)}", f"Give {kind}.")
