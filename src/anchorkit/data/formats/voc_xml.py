"""One Pascal VOC XML file."""

from pathlib import Path
from typing import NamedTuple

from anchorkit.data.documents import Element, line_of, read_xml, xml_number
from anchorkit.data.names import tidy_name
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.geometry import Size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    name: str
    xyxy: list[float]
    line: int
    difficult: bool


class Annotation(NamedTuple):
    filename: str
    size: Size | None
    objects: list[_Object]
    errors: list[AnchorkitError]


def read_annotation(path: Path) -> Annotation:
    try:
        root = read_xml(path)
    except AnchorkitError as error:
        return Annotation("", None, [], [error])
    if root.tag != "annotation":
        fault = AnchorkitError(
            f"<{root.tag}> is not a VOC <annotation>", "Move the file away.", path, line_of(root)
        )
        return Annotation("", None, [], [fault])
    annotation = Annotation((root.findtext("filename") or "").strip(), _stated_size(root, path), [], [])
    for element in root.iter("object"):
        try:
            annotation.objects.append(_object(element, path))
        except AnchorkitError as error:
            annotation.errors.append(error)
    return annotation


def _stated_size(root: Element, path: Path) -> Size | None:
    size = root.find("size")
    if size is None:
        return None
    try:
        sides = [round(xml_number(size, tag, path)) for tag in ("width", "height")]
    except AnchorkitError:
        sides = [0, 0]  # the image's own size serves, with a warning
    return Size(*(side if 0 < side < 2**31 else 0 for side in sides))


def _object(element: Element, path: Path) -> _Object:
    """Only the object's own `<bndbox>` is read: those inside a `<part>` are not objects."""
    name, box = tidy_name(element.findtext("name") or ""), element.find("bndbox")
    if not name or box is None:
        raise AnchorkitError(
            f"<object> has no <{'bndbox' if name else 'name'}>", "Add it.", path, line_of(element)
        )
    flag = (element.findtext("difficult") or "").strip()
    if flag.lower() not in _FLAGS:
        raise AnchorkitError(f"<difficult> is {excerpt(flag)}", "Write 0 or 1.", path, line_of(element))
    return _Object(name, [xml_number(box, tag, path) for tag in _CORNERS], line_of(box), _FLAGS[flag.lower()])
