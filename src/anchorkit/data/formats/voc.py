"""Pascal VOC and ImageNet: an XML file an image."""

from pathlib import Path

from anchorkit.data.documents import Element, line_of, read_xml, xml_number
from anchorkit.data.names import tidy_name
from anchorkit.data.per_image import PerImageFormat
from anchorkit.data.records import Labelled, Record, stated_size
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.geometry import Size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def parse(path: Path) -> Record:
    root = read_xml(path)
    if root.tag != "annotation":
        message = f"<{root.tag}> is not a VOC <annotation>"
        return Record(
            errors=[AnchorkitError(message, "Move the file away.", path, line_of(root))], foreign=True
        )
    annotation = Record((root.findtext("filename") or "").strip(), _stated_size(root, path))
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
        return stated_size(xml_number(size, "width", path), xml_number(size, "height", path))
    except AnchorkitError:
        return stated_size(None, None)


def _object(element: Element, path: Path) -> Labelled:
    """Only the object's own `<bndbox>` is read: those inside a `<part>` are not objects."""
    name, box = tidy_name(element.findtext("name") or ""), element.find("bndbox")
    if not name or box is None:
        raise AnchorkitError(
            f"<object> has no <{'bndbox' if name else 'name'}>", "Add it.", path, line_of(element)
        )
    flag = (element.findtext("difficult") or "").strip()
    if flag.lower() not in _FLAGS:
        raise AnchorkitError(f"<difficult> is {excerpt(flag)}", "Write 0 or 1.", path, line_of(element))
    return Labelled(
        name, [xml_number(box, tag, path) for tag in _CORNERS], line_of(box), _FLAGS[flag.lower()]
    )


FORMAT = PerImageFormat(".xml", lambda path: True, parse)
