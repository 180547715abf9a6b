"""Templates filled with escaped text, and pictures carried inside the page."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels
from anchorkit.media.draw import close_up
from anchorkit.media.images import encode_image, read_image
from anchorkit.process import decoding_threads, ordered_map

CLOSE_UP_SIDE = 200
_RED = "#ff3b30"


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("anchorkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value: f"{100 * value:.1f}%"
    environment.filters["count"] = lambda value: f"{value:,}"
    return environment.get_template(template).render(**values)


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_url(image: Pixels) -> str:
    return data_url(encode_image(image, ".jpg"), "image/jpeg")


class Crop(NamedTuple):
    """The surroundings of N×4 boxes in an image file. A box whose colour is None is not outlined."""

    image: Path | None
    boxes: Floats
    colours: Sequence[str | None] = (_RED,)


def crop_urls(crops: Sequence[Crop]) -> list[str | None]:
    """Return each close-up as a URL, or None if its image cannot be read. Each image is decoded once."""
    places: dict[Path, list[int]] = {}
    for place, crop in enumerate(crops):
        if crop.image:
            places.setdefault(crop.image, []).append(place)
    urls: list[str | None] = [None] * len(crops)

    def draw(path: Path) -> None:
        with suppress(AnchorkitError):
            image = read_image(path)
            for place in places[path]:
                _, boxes, colours = crops[place]
                urls[place] = picture_url(close_up(image, boxes, CLOSE_UP_SIDE, colours))

    list(ordered_map(draw, places, decoding_threads()))
    return urls
