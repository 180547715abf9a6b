"""Options as a checkpoint records them, and whether a resuming command agrees with those."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors
from anchorkit.options import Options
from anchorkit.runs import RunFolder
from anchorkit.training.state import Setting

# These may change on resuming. The first changes no weight, and the labels' digest guards the second.
_CHANGEABLE = ("val_split", "unlabelled")
_DIGEST_MARK = "/"  # No file's name has one.


def settings_of(options: Options) -> dict[str, Setting]:
    """Return the stored options, as values that JSON can hold."""
    return {one.name: _setting(getattr(options, one.name)) for one in options.declared() if one.option.stored}


def resumed_settings(stored: Mapping[str, Setting], options: Options, folder: Path) -> dict[str, Setting]:
    """Return a run's settings, provided that no option that the user has given contradicts them."""
    settings = dict(stored)
    for name, value in settings_of(options).items():
        if name not in options.given or _same(value, was := stored.get(name)):
            continue
        if name in _CHANGEABLE:
            settings[name] = value
            continue
        if was is None:
            difference = f"without {name}, not {shown(value)}"
        elif shown(was) == shown(value):
            difference = f"with other files of the name {shown(was)} as its {name}"
        else:
            difference = f"with {name} {shown(was)}, not {shown(value)}"
        remedy = "Repeat its command, or start a new run from this one's weights."
        raise AnchorkitError(f"this run was started {difference}", remedy, folder)
    return settings


def shown(setting: Setting) -> str:
    """Return a setting as messages give it, without a file's digest."""
    return str(setting).partition(_DIGEST_MARK)[0]


def _setting(value: object) -> Setting:
    if isinstance(value, Path):
        return _file_setting(value)
    if isinstance(value, Anchors):
        return str(value.shapes.tolist())
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, Setting) else str(value)


def _file_setting(path: Path) -> str:
    """A model's files are known by their content, so they may move. If they are gone, the name serves."""
    weights = RunFolder(path).starting_weights if path.is_dir() else path.parent / f"{path.stem}.weights"
    files = [file for file in dict.fromkeys([path, weights]) if file.is_file()]
    summed = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: summed)
    return f"{path.name}{_DIGEST_MARK}{summed.hexdigest()[:16]}" if files else path.name


def _same(first: Setting, second: Setting) -> bool:
    digests = [str(one).partition(_DIGEST_MARK)[2] for one in (first, second)]
    if all(digests):
        return digests[0] == digests[1]
    return first == second or shown(first).lower() == shown(second).lower()
