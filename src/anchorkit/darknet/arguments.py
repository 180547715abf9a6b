"""Darknet's style of arguments: flags with one dash, anywhere among the words."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anchorkit.errors import AnchorkitError, excerpt, notices

Log = Callable[[str], None]  # prints a command's lines

# The flags of AlexeyAB's Darknet and of the maintained one, by the type of their value, and three of ours.
_FLAGS: dict[type, str] = {
    bool: """dont_show show show_imgs letter_box map ext_output save_labels clear nogpu benchmark
        benchmark_layers dontdraw_bbox verbose trace colour nocolour fuse dontfuse boxes noboxes fp16 fp32
        random heatmaps cuda_debug_sync skip-bad""",
    int: """num_of_clusters width height points mAP_epochs i num_clusters mjpeg_port json_port c s avgframes
        time_limit_sec saveweights seed""",
    float: "thresh iou_thresh hier nms",
    str: "out gpus chart prefix out_filename filelist output_dir log skipclasses http_post_host unlabelled",
}
_TYPES = {name: kind for kind, names in _FLAGS.items() for name in names.split()}
# Any other flag is None unless it is given.
_DEFAULTS = {
    "num_of_clusters": 5,
    "num_clusters": 0,
    "output_dir": "generated_anchors/anchors",
    "thresh": 0.25,
    "iou_thresh": 0.5,
    "nms": 0.45,
    "points": 0,
    "mAP_epochs": 4,
    "seed": 0,
}
_ALIASES = {
    "noshow": "dont_show",
    "showdetails": "verbose",
    "color": "colour",
    "nocolor": "nocolour",
    "nofuse": "dontfuse",
    "heatmap": "heatmaps",
    "camera": "c",
    "threshold": "thresh",
    "nmsthresh": "nms",
}
# Every command already does what these ask.
_ALWAYS_MET = ("dont_show", "nogpu", "verbose", "nocolour", "fp32", "log")
_FILE_ORDER = (".data", ".cfg", ".weights")


def folded(name: str) -> str:
    """Return a name as the maintained Darknet compares it: only its letters and digits, in lower case."""
    return re.sub("[^a-z0-9]", "", name.lower())


_NAMES = {folded(name): name for name in _TYPES} | _ALIASES


class Arguments(NamedTuple):
    words: list[str]
    flags: dict[str, Any]

    def path(self, position: int) -> Path:
        return Path(self.words[position])


def _tokens(given: Sequence[str]) -> Iterator[tuple[int, str | None, str | None]]:
    """Yield each argument's position, its flag (None for a word) and its value.

    A known flag has its usual spelling, and an unknown one is as it was typed.
    """
    pending = enumerate(text.rstrip("\r") for text in given)
    for position, text in pending:
        if not re.match("--?[A-Za-z]", text):
            yield position, None, text
            continue
        spelling, equals, value = text.partition("=")
        flag = _NAMES.get(folded(spelling), text)
        if equals:
            yield position, flag, value
        elif _TYPES.get(flag, bool) is bool:
            yield position, flag, None
        else:
            yield position, flag, next(pending, (0, None))[1]


def split_first_word(given: Sequence[str]) -> tuple[str, list[str]]:
    """Return the first argument that is neither a flag nor a flag's value (or ""), and all the others."""
    for position, flag, value in _tokens(given):
        if flag is None:
            return value or "", [*given[:position], *given[position + 1 :]]
    return "", list(given)


def parse(given: Sequence[str], usage: str, honoured: Collection[str]) -> Arguments:
    """Parse a command's arguments. `usage` names its words, with optional ones in brackets.

    A flag of Darknet's that is not `honoured` changes no result of this command, and is named in a notice.
    """
    words: list[str] = []
    flags: dict[str, Any] = dict.fromkeys(_TYPES) | _DEFAULTS
    remedy = f"Usage: anchorkit {usage}"
    for _, name, value in _tokens(given):
        if name is None:
            words.append(value or "")
            continue
        if name not in _TYPES:
            raise AnchorkitError(f"the flag {excerpt(name)} is not supported", remedy)
        if _TYPES[name] is bool:
            if value is not None:
                raise AnchorkitError(f"-{name} takes no value", remedy)
            flags[name] = True
        elif value is None:
            raise AnchorkitError(f"-{name} has no value", remedy)
        else:
            flags[name] = _converted(name, value)
        if name not in honoured and name not in _ALWAYS_MET:
            notices.warning(f"-{name} is not honoured by this command, which goes on without it.")
    expected = re.findall(r"\[?\b[A-Z]+\b\]?", re.split(r" \[?-", usage)[0])
    if not sum("[" not in word for word in expected) <= len(words) <= len(expected):
        raise AnchorkitError(f"expected {' '.join(expected) or 'only flags'}, but found {words}", remedy)
    return Arguments(_in_order(words), flags)


def _in_order(words: list[str]) -> list[str]:
    """Return the arguments with their files in the usual order.

    The maintained Darknet tells its files by their suffixes, so they may come in any order.
    """
    suffixes = [Path(word).suffix.lower() for word in words]
    if suffixes.count(".data") != 1 or suffixes.count(".cfg") != 1:
        return words
    known = [words[suffixes.index(suffix)] for suffix in _FILE_ORDER if suffix in suffixes]
    return known + [word for word in words if word not in known]


def class_numbers(text: str, classes: int) -> frozenset[int]:
    """Return the classes that `-skipclasses` lists, as in `2,5-8`."""
    numbers: set[int] = set()
    for part in text.replace(",", " ").split():
        ends = re.fullmatch("([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        if not ends or not int(ends[1]) <= int(ends[2] or ends[1]) < classes:
            raise AnchorkitError(
                f"-skipclasses has {excerpt(part)}", f"List classes from 0 to {classes - 1}, as in 2,5-8."
            )
        numbers.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
    return frozenset(numbers)


def _converted(name: str, text: str) -> object:
    try:
        value = _TYPES[name](text)
        if isinstance(value, str) or (math.isfinite(value) and (value >= 0 or name == "i")):
            return value
    except (OverflowError, ValueError):
        pass
    decimal = "Give a number from 0, with a point before any decimals."
    remedy = "Give a whole number from 0." if _TYPES[name] is int else decimal
    raise AnchorkitError(f"-{name} is {excerpt(text)}", remedy)
