"""Templates filled with escaped text, and pictures carried inside the page."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels
from anchorkit.media.draw import close_up
from anchorkit.media.images import encode_image, read_image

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


def box_url(image: Path | None, xyxy: Floats, colour: str = _RED) -> str | None:
    """Return a close-up of one box as a URL, or None if its image cannot be read."""
    try:
        return picture_url(close_up(read_image(image), xyxy, CLOSE_UP_SIDE, [colour])) if image else None
    except AnchorkitError:
        return None
