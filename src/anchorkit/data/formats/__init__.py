"""The label formats: a module each, and one table."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from anchorkit.data.archives import unpack
from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.data.formats import (
    coco,
    createml,
    cvat,
    keras,
    kitti,
    label_studio,
    labelme,
    open_images,
    tf_csv,
    voc,
    yolo,
)
from anchorkit.errors import AnchorkitError, choose, notices

# From the data's path, the images' folder and a cache of listings; None for data of another kind.
Opener = Callable[[Path, Path | None, Folders], Source | None]

# Of formats that share a suffix, the last takes any file, and says what is wrong with it.
FORMATS: dict[str, Opener] = {
    "cvat": cvat.FORMAT,
    "voc": voc.FORMAT,
    "kitti": kitti.FORMAT,
    "keras-yolo3": keras.FORMAT,
    "yolo": yolo.open_yolo,
    "labelme": labelme.FORMAT,
    "label-studio": label_studio.FORMAT,
    "createml": createml.FORMAT,
    "coco": coco.open_coco,
    "openimages": open_images.FORMAT,
    "csv": tf_csv.open_csv,
}
# The first of a pair would take the second's files for its own.
_LOOKALIKES = {("voc", "cvat"), ("yolo", "kitti"), ("yolo", "keras-yolo3")}


def open_source(path: Path, format: str | None, images: Path | None) -> Source:
    """Unless one is named, the first format that finds splits in `path`, or else finds anything."""
    if not path.exists():
        raise AnchorkitError("no such file or folder", "Give a dataset's folder or its data.yaml.", path)
    if images is not None and not images.is_dir():
        raise AnchorkitError("no such folder", "Give --images the folder that holds the images.", images)
    if path.suffix.lower() == ".zip" and path.is_file():
        return _open_zip(path, format, images)
    tried = list(FORMATS) if format is None else [choose(format, FORMATS, "format")]
    folders = Folders()
    if path.name in ("", ".."):  # a folder's name and its neighbours matter
        path = Path(os.path.abspath(path))  # noqa: PTH100 - links are to stay as they are
    found: list[Source] = []
    first = ""
    for name in tried:
        if found and (name, first) in _LOOKALIKES:
            continue
        if source := FORMATS[name](path, images, folders):
            first = first or name
            if source.splits or path.is_file():
                if found:
                    notices.warning(
                        f"{path} has labels in several formats; reading {name}, which has splits."
                    )
                return source
            found.append(source)
    if found:
        return found[0]
    raise AnchorkitError(
        "no labels are found here",
        f"Give a folder, a file or a zip in one of these formats: {', '.join(tried)}.",
        path,
    )


def _open_zip(archive: Path, format: str | None, images: Path | None) -> Source:
    """Unpacked to a temporary folder, which lasts as long as the source and the datasets read from it."""
    scratch = Path(tempfile.mkdtemp(prefix="anchorkit-"))
    try:
        source = open_source(unpack(archive, scratch / archive.name), format, images)
    except BaseException:
        shutil.rmtree(scratch)
        raise
    source.path = archive
    weakref.finalize(source, shutil.rmtree, scratch, ignore_errors=True)
    return source
