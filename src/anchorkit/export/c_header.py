"""A model's constants as a C header, with the decoder that turns its raw heads into boxes."""

import re
from collections.abc import Iterable
from importlib.resources import files

from anchorkit.export.formats import Exported
from anchorkit.export.options import ExportOptions
from anchorkit.network import Model, Network

_FUNCTIONS = """\
/* Return where an image of this size goes in the input. Resize it to there, and fill the rest with 128. */
static inline anchorkit_placement {prefix}_placement(int width, int height) {{
    return anchorkit_place(&{prefix}_description, width, height);
}}

/* Decode the outputs head0, head1, ... for an image that was width by height before it was resized.
   Boxes that score over `threshold` are kept, unless a better one of their class overlaps them by over `iou`.
   The best go to `boxes` in order, at most `capacity` of them. Return how many there are. */
static inline int {prefix}_decode(const anchorkit_tensor *outputs, int width, int height, float threshold,
                                  float iou, anchorkit_box *boxes, int capacity) {{
    return anchorkit_detect(&{prefix}_description, outputs, width, height, threshold, iou, boxes, capacity);
}}"""


def encode_header(model: Model, options: ExportOptions, name: str) -> Exported:
    """Return the header. Every identifier starts with `name`, without the characters that C forbids."""
    network = model.network
    network.require_detector()
    prefix = re.sub("^(?![a-z])|^(?=anchorkit)", "model_", re.sub("[^a-z0-9]+", "_", name.lower())).rstrip(
        "_"
    )
    macros = {
        "INPUT_WIDTH": network.resize.size.width,
        "INPUT_HEIGHT": network.resize.size.height,
        "INPUT_CHANNELS": network.channels,
        "LETTERBOX": int(network.resize.mode == "letterbox"),
        "CLASSES": len(model.names),
        "HEADS": len(network.heads),
        "NMS_BETA": _floats([network.heads[-1].nms_beta or 0]),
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
    lines += ["", files("anchorkit.export").joinpath("decoder.h").read_text(), *_description(network, prefix)]
    return Exported("\n".join([*lines, "", _FUNCTIONS.format(prefix=prefix), "", "#endif", ""]).encode())


def _description(network: Network, prefix: str) -> list[str]:
    """Return the lines that gather the constants for the decoder."""
    macro = prefix.upper()
    lines = [f"static const anchorkit_head {prefix}_heads[{macro}_HEADS] = {{"]
    for number in range(len(network.heads)):
        keys = "GRID_WIDTH", "GRID_HEIGHT", "ANCHOR_COUNT", "SOFTMAX", "NEW_COORDS", "SCALE_X_Y"
        fields = ", ".join(f"{macro}_HEAD{number}_{key}" for key in keys)
        lines.append(f"    {{{fields}, {prefix}_head{number}_anchors_pixels}},")
    keys = "INPUT_WIDTH", "INPUT_HEIGHT", "LETTERBOX", "CLASSES", "HEADS", "NMS_BETA"
    fields = ", ".join(f"{macro}_{key}" for key in keys)
    return [
        *lines,
        "};",
        f"static const anchorkit_model {prefix}_description = {{{fields}, {prefix}_heads}};",
    ]


def _floats(values: Iterable[float]) -> str:
    return ", ".join(f"{round(float(value), 6)}f" for value in values)


def _string(text: str) -> str:
    """Return a C string. Octal escapes end after three digits, and leave no quote, backslash or trigraph."""
    escaped = re.sub(rb"[^\w .,+()-]", lambda match: b"\\%03o" % match[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
