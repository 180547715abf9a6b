"""How a source image becomes a network's input. Nothing else converts between the two."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from anchorkit.errors import AnchorkitError, choose
from anchorkit.geometry.arrays import Floats, Ints

MAX_INPUT_SIDE = 16_384
RESIZE_MODES = ("stretch", "letterbox")


class Size(NamedTuple):
    """The size of an image or of a network's input.

    Args:
        width: The width in whole pixels.
        height: The height in whole pixels.

    Example:
        >>> anchorkit.Size.parse("640x384")
        Size(width=640, height=384)
    """

    width: int
    height: int

    @classmethod
    def parse(cls, value: "SizeLike") -> "Size":
        """Return the input size for a `value` of `416`, `"416"`, `"640x384"` or a (width, height) pair."""
        text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×]\s*(\d{1,9})\s*)?", text)
        size = match and cls(int(match[1]), int(match[2] or match[1]))
        if not size or min(size) < 1 or max(size) > MAX_INPUT_SIDE:
            raise AnchorkitError(
                f"{text!r} is not an input size",
                f"Give one side (416) or WIDTHxHEIGHT (640x384), each from 1 to {MAX_INPUT_SIDE}.",
            )
        return size

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


SizeLike = Size | tuple[int, int] | int | str
DEFAULT_SIZE = Size(416, 416)


@dataclass(frozen=True)
class Resize:
    """How a source image becomes a network's input.

    Args:
        size: The input size, in any form that `Size.parse` takes.
        mode: `stretch` fills the input, and `letterbox` keeps the image's shape between grey borders.

    Example:
        >>> print(anchorkit.Resize("640x384", "letterbox"))
        640x384, letterboxed
    """

    size: Size = DEFAULT_SIZE
    mode: str = "stretch"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", Size.parse(self.size))
        object.__setattr__(self, "mode", choose(self.mode, RESIZE_MODES, "resize mode"))

    @property
    def side(self) -> int:
        """The one number that stands for this size, as in a range of training sizes."""
        return max(self.size)

    def override(self, size: SizeLike | None = None, mode: str | None = None) -> "Resize":
        """Return this geometry, with whichever of `size` and `mode` are given."""
        return Resize(self.size if size is None else Size.parse(size), mode or self.mode)

    def content(self, source_wh: Ints) -> Ints:
        """Return the …×2 input pixels that images of …×2 source pixels fill.

        Letterboxing rounds the short side down, as Darknet does.
        """
        input_wh = np.array(self.size)
        if self.mode == "stretch":
            return np.broadcast_to(input_wh, source_wh.shape)
        fitted = source_wh * input_wh[::-1] // source_wh[..., ::-1]
        return np.clip(fitted, 1, input_wh)

    def scales(self, source_wh: Ints) -> Floats:
        """Return the …×2 scales, in input pixels to a source pixel."""
        return self.content(source_wh) / source_wh

    def corners(self, source_wh: Ints) -> Ints:
        """Return the …×2 positions of the images' top-left corners in the input."""
        return (np.array(self.size) - self.content(source_wh)) // 2

    def placement(self, source: Size) -> tuple[Ints, Ints]:
        """Return the top-left corner and the size of one image inside the input."""
        return self.corners(np.array(source)), self.content(np.array(source))

    def to_input(self, xyxy_source_px: Floats, source: Size) -> Floats:
        """Map …×4 corners in an image of the size `source` to input pixels."""
        scale, shift = _mapping(self, source)
        return xyxy_source_px * scale + shift

    def to_source(self, xyxy_input_px: Floats, source: Size) -> Floats:
        """Map …×4 corners in input pixels back to an image of the size `source`."""
        scale, shift = _mapping(self, source)
        return (xyxy_input_px - shift) / scale

    def __str__(self) -> str:
        return f"{self.size}, {'stretched' if self.mode == 'stretch' else 'letterboxed'}"


@lru_cache(256)
def _mapping(resize: Resize, source: Size) -> tuple[Floats, Ints]:
    """Return the scale and shift of four corner values. A video asks for the same ones in every frame."""
    corner, content_wh = resize.placement(source)
    return np.tile(content_wh / source, 2), np.tile(corner, 2)


@dataclass(frozen=True)
class ShortSide(Resize):
    """As in Faster R-CNN, the short side becomes `size.height`, unless the long would pass `size.width`."""

    mode: str = "short-side"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", Size(*sorted(Size.parse(self.size), reverse=True)))

    @property
    def side(self) -> int:
        return self.size.height

    def override(self, size: SizeLike | None = None, mode: str | None = None) -> Resize:
        """Return a copy with another size or mode.

        One number sets the short side, and the long one in proportion.
        """
        wanted = self.size if size is None else Size.parse(size)
        if mode:
            return Resize(wanted, mode)
        if wanted.width == wanted.height:
            wanted = Size(round(wanted.height * self.size.width / self.size.height), wanted.height)
        return ShortSide(wanted)

    def content(self, source_wh: Ints) -> Ints:
        scale = np.minimum(
            self.size.height / source_wh.min(axis=-1), self.size.width / source_wh.max(axis=-1)
        )
        return np.maximum(1, (source_wh * np.expand_dims(scale, -1)).round()).astype(np.int64)

    def corners(self, source_wh: Ints) -> Ints:
        return np.zeros_like(source_wh)

    def __str__(self) -> str:
        return f"short side {self.size.height}, long side at most {self.size.width}"
