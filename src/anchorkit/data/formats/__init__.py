"""The label formats: a module each, and one table."""

from collections.abc import Callable
from pathlib import Path

from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.data.formats import voc, yolo
from anchorkit.errors import AnchorkitError, choose

# From the data's path, the images' folder and a cache of listings; None for data of another kind.
Opener = Callable[[Path, Path | None, Folders], Source | None]

FORMATS: dict[str, Opener] = {"voc": voc.open_voc, "yolo": yolo.open_yolo}


def open_source(path: Path, format: str | None, images: Path | None) -> Source:
    """The first format in the table that recognises `path`, unless one is named."""
    if not path.exists():
        raise AnchorkitError("no such file or folder", "Give a dataset's folder or its data.yaml.", path)
    if images is not None and not images.is_dir():
        raise AnchorkitError("no such folder", "Give --images the folder that holds the images.", images)
    tried = list(FORMATS) if format is None else [choose(format, FORMATS, "format")]
    folders = Folders()
    for name in tried:
        if source := FORMATS[name](path, images, folders):
            return source
    raise AnchorkitError(
        f"no labels are found here (tried: {', '.join(tried)})",
        "Give a folder with VOC XML files or YOLO text files, or a data.yaml.",
        path,
    )
