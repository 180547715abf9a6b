"""The table of label formats, and finding which of them a dataset is in."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.data.archives import unpack
from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.data.formats import (
    coco,
    createml,
    cvat,
    keras,
    label_studio,
    labelme,
    mot,
    named_rows,
    ndjson,
    open_images,
    tf_csv,
    via,
    voc,
    wider_face,
    yolo,
)
from anchorkit.errors import AnchorkitError, choose, muted, notices

# From the data's path, the images' folder and a cache of listings; None for data of another kind.
Opener = Callable[[Path, Path | None, Folders], Source | None]

_DESCRIPTIONS = (".yaml", ".yml", ".data")
# People convert these to another format to train on, and leave the originals in the folder.
_ORIGINALS = ("corners", "dota", "mot", "ndjson", "via", "vott", "wider-face")

# Of formats that share a suffix, the last takes any file, and says what is wrong with it.
FORMATS: dict[str, Opener] = {
    "cvat": cvat.FORMAT,
    "voc": voc.FORMAT,
    "kitti": named_rows.KITTI,
    "keras-yolo3": keras.FORMAT,
    "dota": named_rows.DOTA,
    "corners": named_rows.CORNERS,
    "mot": mot.open_mot,
    "wider-face": wider_face.FORMAT,
    "yolo": yolo.open_yolo,
    "labelme": labelme.FORMAT,
    "label-studio": label_studio.FORMAT,
    "via": via.FORMAT,
    "ndjson": ndjson.FORMAT,
    "createml": createml.open_createml,
    "coco": coco.open_coco,
    "openimages": open_images.FORMAT,
    "vott": tf_csv.VOTT,
    "csv": tf_csv.open_csv,
}


class NoLabelsError(AnchorkitError):
    """No format takes the data."""


def open_source(path: Path, format: str | None, images: Path | None) -> Source:
    """Open the dataset at `path`, in the format that is named or else recognised."""
    if not path.exists():
        raise AnchorkitError("no such file or folder", "Give a dataset's folder or its data.yaml.", path)
    if images is not None and not images.is_dir():
        raise AnchorkitError("no such folder", "Give --images the folder that holds the images.", images)
    if path.suffix.lower() == ".zip" and path.is_file():
        return _open_zip(path, format, images)
    tried = list(FORMATS) if format is None else [choose(format, FORMATS, "format")]
    if path.name in ("", ".."):  # a folder's name and its neighbours matter
        path = Path(os.path.abspath(path))  # noqa: PTH100 - links are to stay as they are
    if source := _recognise(path, images, tried):
        return source
    raise NoLabelsError(
        "no labels are found here",
        f"Give a folder, a file or a zip in one of these formats: {', '.join(tried)}.",
        path,
    )


def is_json_labels(path: Path) -> bool:
    """Return whether a JSON file holds labels, of whichever dataset or split."""
    kinds = (labelme.FORMAT, label_studio.FORMAT, via.FORMAT)
    tests = (coco.is_coco, createml.is_createml, *(kind.recognises for kind in kinds))
    return path.is_file() and any(test(path) for test in tests)


def _open_zip(archive: Path, format: str | None, images: Path | None) -> Source:
    """Unpack to a temporary folder, which lasts as long as the source and the datasets read from it."""
    scratch = Path(tempfile.mkdtemp(prefix="anchorkit-"))
    try:
        source = open_source(unpack(archive, scratch / archive.name), format, images)
    except BaseException:
        shutil.rmtree(scratch)
        raise
    source.path = archive
    weakref.finalize(source, shutil.rmtree, scratch, ignore_errors=True)
    return source


def _recognise(path: Path, images: Path | None, tried: list[str]) -> Source | None:
    """Open the data in the format that fits it best. For a file, that is the first that takes it.

    For a folder, it is the one that a `data.yaml` or `.data` describes, or else the one that labels the most
    images. A tie goes to one with splits. Converted labels come before their originals.
    """
    folders = Folders()
    found: dict[str, Source] = {}
    errors: list[AnchorkitError] = []
    for name in tried:
        try:
            source = FORMATS[name](path, images, folders)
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
            trials[name].listed,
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
    listed: int = 0  # images with labels, even if those are empty


def _try_reading(source: Source) -> _Trial:
    """Read the source in silence, and return how well it fits its format."""
    try:
        with muted():
            dataset = source.read(source.splits)
    except AnchorkitError:
        return _Trial()
    labelled = np.unique(dataset.image_ids)
    return _Trial(len(labelled), not dataset.faulty[labelled].all(), int((~dataset.unlabelled).sum()))
