"""An XML file an image: Pascal VOC and ImageNet, and the dialects of roLabelImg and LabelMe."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from anchorkit.data.documents import Element, is_number, line_of, parse_number, read_xml, xml_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import NO_BOX, Labelled, Record, bounds, centred_box, stated_size, turned
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.geometry import Size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}
_TURNED = ("cx", "cy", "w", "h", "angle")  # the angle is in radians


def parse(path: Path) -> Record:
    root = read_xml(path)
    if root.tag != "annotation":
        message = f"<{root.tag}> is not a VOC <annotation>"
        error = AnchorkitError(message, "Move the file away.", path, line_of(root))
        return Record(errors=[error], foreign=True)
    annotation = Record((root.findtext("filename") or "").strip(), _stated_size(root, path))
    for element in root.iter("object"):
        try:
            _add_object(annotation, element, path)
        except AnchorkitError as error:
            annotation.errors.append(error)
    return annotation


def _stated_size(root: Element, path: Path) -> Size | None:
    for tag, width, height in (("size", "width", "height"), ("imagesize", "ncols", "nrows")):
        if (size := root.find(tag)) is not None:
            try:
                return stated_size(xml_number(size, width, path), xml_number(size, height, path))
            except AnchorkitError:
                return stated_size(None, None)
    return None


def _add_object(record: Record, element: Element, path: Path) -> None:
    """Only the object's own shape is read: those inside a `<part>` are not objects."""
    fields = {str(child.tag): child for child in reversed(element)}
    if _flag(fields.get("deleted"), path):
        return
    name = tidy_name(fields["name"].text or "") if "name" in fields else ""
    shape = next((fields[tag] for tag in ("bndbox", "robndbox", "polygon", "segm") if tag in fields), None)
    if not name or shape is None:
        missing = "bndbox" if name else "name"
        raise AnchorkitError(f"<object> has no <{missing}>", "Add it.", path, line_of(element))
    if shape.tag == "polygon" and len(shape.findall("pt")) in (1, 2):
        record.warnings.append((NO_BOX, "this is a point or a line", line_of(shape)))
        return
    try:
        xyxy = _box(shape, path)
        degrees = _rotation(fields["attributes"]) if "attributes" in fields else 0
        if degrees and shape.tag != "robndbox":
            xyxy = turned(xyxy, degrees)
    except ValueError:
        message = f"<{shape.tag}> gives no usable box"
        raise AnchorkitError(message, "Draw it again.", path, line_of(shape)) from None
    record.objects.append(Labelled(name, xyxy, line_of(shape), _flag(fields.get("difficult"), path)))


def _box(shape: Element, path: Path) -> Sequence[float]:
    if shape.tag == "robndbox":
        x, y, width, height, angle = (xml_number(shape, tag, path) for tag in _TURNED)
        return centred_box(x, y, width, height, math.degrees(angle))
    if shape.tag == "polygon":
        return bounds([[xml_number(point, axis, path) for axis in "xy"] for point in shape.iterfind("pt")])
    if shape.tag == "segm":  # LabelMe states the box around a mask
        shape = next(shape.iterfind("box"), shape)
    return [xml_number(shape, tag, path) for tag in _CORNERS]


def _rotation(attributes: Element) -> float:
    """CVAT saves a turned box unturned, with its degrees among the attributes of either dialect."""
    listed = re.search(r"(?:^|,)\s*rotation=([^,]+)", attributes.text or "")
    text = listed[1] if listed else attributes.findtext("attribute[name='rotation']/value") or ""
    return parse_number(text) if is_number(text) else 0


def _flag(element: Element | None, path: Path) -> bool:
    if element is None:
        return False
    text = (element.text or "").strip()
    if text.lower() not in _FLAGS:
        raise AnchorkitError(f"<{element.tag}> is {excerpt(text)}", "Write 0 or 1.", path, line_of(element))
    return _FLAGS[text.lower()]


FORMAT = PerImageFormat(".xml", lambda path: True, parse)
