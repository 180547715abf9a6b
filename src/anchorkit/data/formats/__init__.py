"""The label formats: a module each, and one table."""

import os
from collections.abc import Callable
from pathlib import Path

from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.data.formats import tf_csv, voc, yolo
from anchorkit.errors import AnchorkitError, choose, notices

# From the data's path, the images' folder and a cache of listings; None for data of another kind.
Opener = Callable[[Path, Path | None, Folders], Source | None]

FORMATS: dict[str, Opener] = {"voc": voc.open_voc, "yolo": yolo.open_yolo, "csv": tf_csv.open_csv}


def open_source(path: Path, format: str | None, images: Path | None) -> Source:
    """Unless one is named, the first format that finds splits in `path`, or else finds anything."""
    if not path.exists():
        raise AnchorkitError("no such file or folder", "Give a dataset's folder or its data.yaml.", path)
    if images is not None and not images.is_dir():
        raise AnchorkitError("no such folder", "Give --images the folder that holds the images.", images)
    tried = list(FORMATS) if format is None else [choose(format, FORMATS, "format")]
    folders = Folders()
    if path.name in ("", ".."):  # a folder's name and its neighbours matter
        path = Path(os.path.abspath(path))  # noqa: PTH100 - links are to stay as they are
    found: list[Source] = []
    for name in tried:
        if source := FORMATS[name](path, images, folders):
            if source.splits:
                if found:
                    notices.warning(
                        f"{path} has labels in several formats; reading {name}, which has splits."
                    )
                return source
            found.append(source)
    if found:
        return found[0]
    raise AnchorkitError(
        f"no labels are found here (tried: {', '.join(tried)})",
        "Give a folder with VOC XML files or YOLO text files, a data.yaml, or a CSV file.",
        path,
    )
