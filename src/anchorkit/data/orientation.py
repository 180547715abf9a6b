"""Boxes that were drawn on a photo's stored pixels, by a tool that ignores EXIF orientation."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.geometry import Floats, Size
from anchorkit.media.headers import read_header

_OVERHANG = 1.05  # a box may end a little beyond its image
# For each orientation: whether to swap the axes, and then whether to mirror x and y, to make it upright.
_STEPS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Photo(NamedTuple):
    """An image that EXIF turns or mirrors, with the size and the M×4 corners that its labels give."""

    path: Path
    upright: Size
    stated: Size | None
    xyxy: Floats


def drawn_on_stored_pixels(photos: Sequence[Photo]) -> list[bool]:
    """Say for each photo of a dataset whether its boxes must be turned with it.

    A stated size shows this only for an oblong photo on its side. Where all such photos agree, the
    labelling tool ignored EXIF, and so it did for the mirrored, upside-down and square ones too.
    """
    proven = list(map(_states_stored_size, photos))
    if not any(proven):
        return proven
    others = [photo for photo, stored in zip(photos, proven, strict=True) if photo.stated and not stored]
    if any(
        photo.upright.width != photo.upright.height and read_header(photo.path).orientation > 4
        for photo in others
    ):
        return proven
    return [stored or photo.stated == photo.upright for photo, stored in zip(photos, proven, strict=True)]


def _states_stored_size(photo: Photo) -> bool:
    """Some tools state the stored size but show the upright picture, and then the boxes fit only that."""
    width, height = photo.upright
    if width == height or photo.stated != (height, width):
        return False
    ends = photo.xyxy[:, 2:] / _OVERHANG
    return bool(np.all(ends <= (height, width)) or not np.all(ends <= (width, height)))


def turn_upright(photo: Photo) -> Floats:
    """Move a photo's boxes from its stored pixels to the upright picture."""
    swap, mirror_x, mirror_y = _STEPS.get(read_header(photo.path).orientation, (False, False, False))
    turned = photo.xyxy[:, [1, 0, 3, 2]] if swap else photo.xyxy.copy()
    if mirror_x:
        turned[:, [0, 2]] = photo.upright.width - turned[:, [2, 0]]
    if mirror_y:
        turned[:, [1, 3]] = photo.upright.height - turned[:, [3, 1]]
    return turned
