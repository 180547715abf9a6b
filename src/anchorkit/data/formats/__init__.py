"""The table of label formats, and opening a dataset in one of them."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from anchorkit.data.archives import unpack
from anchorkit.data.dataset import Source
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
from anchorkit.data.formats.recognise import Opener, recognise
from anchorkit.errors import AnchorkitError, choose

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
    if source := recognise(path, images, {name: FORMATS[name] for name in tried}):
        return source
    raise NoLabelsError(
        "no labels are found here",
        f"Give a folder, a file or a zip in one of these formats: {', '.join(tried)}.",
        path,
    )


def is_json_labels(path: Path) -> bool:
    """Whether a JSON file holds labels, of whichever dataset or split."""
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
