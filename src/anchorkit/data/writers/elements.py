"""Building XML."""

from collections.abc import Mapping

from lxml import etree

from anchorkit.data.documents import Element
from anchorkit.errors import AnchorkitError


def element(
    parent: Element | None, tag: str, attributes: Mapping[str, object] | None = None, /, **children: object
) -> Element:
    """Make an element inside `parent`, with a child that holds the text of each keyword's value."""
    made = etree.Element(tag) if parent is None else etree.SubElement(parent, tag)
    value: object = None
    try:
        for name, value in (attributes or {}).items():
            made.set(name, _text(value))
        for name, value in children.items():
            etree.SubElement(made, name).text = _text(value)
    except ValueError as error:
        raise AnchorkitError(f"XML cannot hold the name {value!r}", "Rename the class.") from error
    return made


def serialised(root: Element) -> bytes:
    return etree.tostring(root, encoding="utf-8", pretty_print=True)


def _text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
