"""A model's constants as a C header, for firmware that decodes the raw heads itself."""

import re
from collections.abc import Iterable

from anchorkit.export.formats import Exported
from anchorkit.export.options import ExportOptions
from anchorkit.network import Model


def encode_header(model: Model, options: ExportOptions, name: str) -> Exported:
    """Return the header. Every identifier starts with `name`, without the characters that C forbids."""
    network = model.network
    network.require_detector()
    prefix = re.sub("^(?![a-z])", "model_", re.sub("[^a-z0-9]+", "_", name.lower())).rstrip("_")
    macros = {
        "INPUT_WIDTH": network.resize.size.width,
        "INPUT_HEIGHT": network.resize.size.height,
        "INPUT_CHANNELS": network.channels,
        "LETTERBOX": int(network.resize.mode == "letterbox"),
        "CLASSES": len(model.names),
        "HEADS": len(network.heads),
    }
    lines = [f"#ifndef {prefix.upper()}_H", f"#define {prefix.upper()}_H", ""]
    lines += [f"#define {prefix.upper()}_{key} {value}" for key, value in macros.items()]
    lines += ["", "/* UTF-8 */", f"static const char *const {prefix}_names[{len(model.names)}] = {{"]
    lines += [*(f"    {_string(text)}," for text in model.names), "};"]
    for number, head in enumerate(network.heads):
        own = f"{prefix}_head{number}"
        macros = {
            "GRID_WIDTH": head.grid[0],
            "GRID_HEIGHT": head.grid[1],
            "ANCHOR_COUNT": len(head.mask),
            "SOFTMAX": int(head.softmax),
            "NEW_COORDS": int(head.new_coords),
        }
        comment = f"Output head{number}: [{head.section.name}]. Anchors are width, height, width, ..."
        lines += ["", f"/* {comment} */"]
        lines += [f"#define {own.upper()}_{key} {value}" for key, value in macros.items()]
        lines.append(f"#define {own.upper()}_SCALE_X_Y {_floats([head.scale_xy])}")
        for unit, sides in (("pixels", head.anchors), ("cells", head.anchors / head.stride)):
            values = _floats(sides.ravel().tolist())
            lines.append(f"static const float {own}_anchors_{unit}[{sides.size}] = {{{values}}};")
    return Exported("\n".join([*lines, "", "#endif", ""]).encode())


def _floats(values: Iterable[float]) -> str:
    return ", ".join(f"{round(float(value), 6)}f" for value in values)


def _string(text: str) -> str:
    """Return a C string. Octal escapes end after three digits, and leave no quote, backslash or trigraph."""
    escaped = re.sub(rb"[^\w .,+()-]", lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
