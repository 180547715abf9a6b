"""Which format a dataset is in, when its folder may hold leftovers of several."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.errors import AnchorkitError, muted, notices

# From the data's path, the images' folder and a cache of listings; None for data of another kind.
Opener = Callable[[Path, Path | None, Folders], Source | None]

_DESCRIPTIONS = (".yaml", ".yml", ".data")
# People convert these to another format to train on, and leave the originals in the folder.
_ORIGINALS = ("corners", "dota", "mot", "ndjson", "via", "vott", "wider-face")


def recognise(path: Path, images: Path | None, openers: Mapping[str, Opener]) -> Source | None:
    """Open the data in the format that fits it best. For a file, that is the first that takes it.

    For a folder, it is the one that a `data.yaml` or `.data` describes, or else the one that labels the most
    images. A tie goes to one with splits. Converted labels come before their originals.
    """
    folders = Folders()
    found: dict[str, Source] = {}
    errors: list[AnchorkitError] = []
    for name, opener in openers.items():
        try:
            source = opener(path, images, folders)
        except AnchorkitError as error:
            if path.is_file() or (error.file and error.file.suffix.lower() in _DESCRIPTIONS):
                raise
            errors.append(error)
            continue
        if source and path.is_file():
            return source
        if source:
            found[name] = source
    if len(found) + len(errors) <= 1 or not found:
        if errors:
            raise errors[0]
        return next(iter(found.values()), None)

    trials = {name: _try_reading(source) for name, source in found.items()}
    labelled = {name: trial.labelled for name, trial in trials.items()}
    if errors and not any(labelled.values()):
        raise errors[0]
    described = bool(labelled.get("yolo") and folders.files(path, "data.yaml", "dataset.yaml", ".data"))
    best = max(
        found,
        key=lambda name: (
            described and name == "yolo",
            trials[name].sound and name not in _ORIGINALS,
            labelled[name],
            bool(labelled[name] and found[name].splits),
        ),
    )
    others = [f"{name} ({count:,})" for name, count in labelled.items() if count and name != best]
    if others:
        notices.warning(
            f"{path} has labels in several formats. Reading {best} (images with boxes: {labelled[best]:,}), "
            f"not {', '.join(others)}; --format chooses."
        )
    for fault in errors:
        notices.warning(f"Reading {best}, and passing over other labels: {fault.message}.")
    return found[best]


class _Trial(NamedTuple):
    labelled: int = 0  # images with boxes
    sound: bool = False  # one of them has no error, so its rows did not fit the format by chance


def _try_reading(source: Source) -> _Trial:
    """Read the source in silence, and return how well it fits its format."""
    try:
        with muted():
            dataset = source.read(source.splits)
    except AnchorkitError:
        return _Trial()
    labelled = np.unique(dataset.image_ids)
    return _Trial(len(labelled), not dataset.faulty[labelled].all())
