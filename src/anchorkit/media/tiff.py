"""A TIFF's tags, and the deep pixel layouts that OpenCV refuses or scrambles."""

import io
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray

from anchorkit.geometry import Size

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # we report damaged files ourselves

_MOST_COMPRESSION = 2000  # about twice what Deflate can reach
# For each EXIF orientation: whether rows and columns swap, and then the step along each.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class Tags(NamedTuple):
    size: Size  # as stored
    orientation: int
    white_is_zero: bool
    suits_opencv: bool


def read_tags(file: Path | io.BytesIO) -> Tags:
    """The tags of the first page. Raises `ValueError` if they are damaged."""
    try:
        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            size = Size(int(page.imagewidth), int(page.imagelength))
            interleaved_rgb = page.samplesperpixel == 3 and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
            usual = (page.samplesperpixel == 1 or interleaved_rgb) and page.dtype != np.float16
            tags = Tags(
                size,
                int(page.tags.valueof("Orientation", 1)),
                page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and page.bitspersample > 8,
                page.bitspersample <= 8 or usual,
            )
    except Exception as error:  # tifffile meets damage with errors of many types
        raise ValueError("the TIFF's tags are damaged") from error
    if min(size) < 1:
        raise ValueError("the TIFF states no size")
    return tags


def read_samples(content: bytes, orientation: int) -> NDArray[Any] | None:
    """The first page's values, upright, as grey or BGR. None if tifffile cannot decode them."""
    try:
        with tifffile.TiffFile(io.BytesIO(content)) as tiff:
            page = tiff.pages.first
            if page.photometric > tifffile.PHOTOMETRIC.RGB or page.samplesperpixel > 4 or page.imagedepth > 1:
                return None
            if page.nbytes > _MOST_COMPRESSION * len(content):  # damaged tags can state a huge image
                return None
            values = page.asarray().reshape(page.shaped)[:, 0]  # planes, rows, columns, samples
    except Exception:  # damage, or a compression such as LZW that needs another package
        return None
    bands = np.concatenate(list(values), axis=2)
    values = bands[..., 2::-1] if bands.shape[2] > 2 else bands[..., 0]
    swap, row_step, column_step = _TURNS.get(orientation, (False, 1, 1))
    return np.ascontiguousarray((values.swapaxes(0, 1) if swap else values)[::row_step, ::column_step])
