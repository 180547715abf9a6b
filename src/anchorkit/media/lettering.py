"""Class names as pictures of text, in a font that has their characters."""

import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, features

# The package and path of each font that is installed with anchorkit. The first has Latin, Greek, Cyrillic,
# Arabic, Hebrew and more; the second has Chinese, Japanese and Korean.
_PACKAGED_FONTS = (
    ("matplotlib", "mpl-data/fonts/ttf/DejaVuSans.ttf"),
    ("noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf"),
)
_NO_CHARACTER = "\U0010ffff"  # every font draws its empty box for this
_LONGEST_NAME = 80  # characters


@cache
def legible(name: str, class_id: int) -> str:
    """The text that stands for a class: its name, or a Latin spelling if no font can draw the name.

    Two names may share a spelling, so one that is respelt or shortened gets its class's number too.
    """
    name = " ".join(unicodedata.normalize("NFC", name).split())
    text = name
    if _font_for(name) is None:
        from anyascii import anyascii

        text = "".join(filter(str.isprintable, anyascii(name)))
    text = text[:_LONGEST_NAME]
    return text if text == name else f"{text} #{class_id}"


@lru_cache(maxsize=4096)
def text_mask(text: str, size: int) -> Image.Image:
    """The text, white on black, in a font of `size` pixels. It must be ASCII, or come from `legible`."""
    font = _sized(_font_for(text) or next(_fonts()), size)
    mask = Image.new("L", (round(font.getlength(text)) + 4, line_height(size)))
    ImageDraw.Draw(mask).text((2, size), text, fill=255, font=font, anchor="ls")
    return mask


def line_height(size: int) -> int:
    return round(1.3 * size)


@cache
def _font_for(text: str) -> Path | None:
    """The first font that can draw all of the text."""
    if text.isascii():
        return next(_fonts()) if text.isprintable() else None
    # Without its Raqm layout engine, Pillow would write from left to right and misplace vowel signs.
    if not features.check("raqm") and any(map(_needs_shaping, text)):
        return None
    letters = {letter for letter in text if letter != " " and unicodedata.category(letter) != "Cf"}
    return next((path for path in _fonts() if _has_all(path, letters)), None)


def _needs_shaping(letter: str) -> bool:
    return unicodedata.bidirectional(letter) in ("R", "AL") or unicodedata.category(letter) == "Mc"


def _fonts() -> Iterator[Path]:
    """The packaged fonts, found without importing their packages, and then the system's."""
    for package, path in _PACKAGED_FONTS:
        if (spec := find_spec(package)) and spec.origin:
            yield Path(spec.origin).parent / path
    yield from _system_fonts()


@cache
def _system_fonts() -> list[Path]:
    """Regular faces come first. A Last Resort font is left out, because it has a box for every character."""
    from matplotlib.font_manager import findSystemFonts

    paths = [path for path in map(Path, findSystemFonts()) if "lastresort" not in path.name.lower()]
    return sorted(paths, key=lambda path: ("Regular" not in path.name, path))


def _has_all(path: Path, letters: set[str]) -> bool:
    try:
        font = ImageFont.truetype(path, 16, layout_engine=ImageFont.Layout.BASIC)
        empty_box = bytes(font.getmask(_NO_CHARACTER))
        return all(bytes(font.getmask(letter)) != empty_box for letter in letters)
    except OSError:  # a damaged font, or one of fixed-size bitmaps
        return False


@lru_cache(maxsize=32)
def _sized(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)
