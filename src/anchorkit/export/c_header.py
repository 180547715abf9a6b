"""A model's constants as a C header, for firmware that decodes the raw heads itself."""

import re
from collections.abc import Iterable, Sequence

from anchorkit.network import Network


def c_header(network: Network, names: Sequence[str], name: str) -> str:
    """Every identifier starts with `name`, less what C cannot take."""
    network.require_detector()
    prefix = re.sub("^(?![a-z])", "model_", re.sub("[^a-z0-9]+", "_", name.lower())).rstrip("_")
    heads, size = network.heads, network.resize.size
    macros = {
        "INPUT_WIDTH": size.width,
        "INPUT_HEIGHT": size.height,
        "INPUT_CHANNELS": network.channels,
        "LETTERBOX": int(network.resize.mode == "letterbox"),
        "CLASSES": len(names),
        "HEADS": len(heads),
    }
    lines = [f"#ifndef {prefix.upper()}_H", f"#define {prefix.upper()}_H", ""]
    lines += [f"#define {prefix.upper()}_{key} {value}" for key, value in macros.items()]
    lines += ["", "/* UTF-8 */", f"static const char *const {prefix}_names[{len(names)}] = {{"]
    lines += [*(f"    {_string(text)}," for text in names), "};"]
    for number, head in enumerate(heads):
        own = f"{prefix}_head{number}"
        macros = {
            "GRID_WIDTH": head.grid[0],
            "GRID_HEIGHT": head.grid[1],
            "ANCHOR_COUNT": len(head.mask),
            "SOFTMAX": int(head.softmax),
            "NEW_COORDS": int(head.new_coords),
        }
        lines += [
            "",
            f"/* Output head{number}: [{head.section.name}]. Anchors are width, height, width, ... */",
        ]
        lines += [f"#define {own.upper()}_{key} {value}" for key, value in macros.items()]
        lines.append(f"#define {own.upper()}_SCALE_X_Y {_floats([head.scale_xy])}")
        for unit, sides in (("pixels", head.anchors), ("cells", head.anchors / head.stride)):
            values = _floats(sides.ravel().tolist())
            lines.append(f"static const float {own}_anchors_{unit}[{sides.size}] = {{{values}}};")
    return "\n".join([*lines, "", "#endif", ""])


def _floats(values: Iterable[float]) -> str:
    return ", ".join(f"{round(float(value), 6)}f" for value in values)


def _string(text: str) -> str:
    """Octal escapes end after three digits, and leave no quote, backslash or trigraph to act."""
    plain = re.compile(r"[\w .,+()-]", re.ASCII)
    return (
        '"'
        + "".join(chr(b) if plain.match(chr(b)) else f"\\{b:03o}" for b in text.encode(errors="replace"))
        + '"'
    )
