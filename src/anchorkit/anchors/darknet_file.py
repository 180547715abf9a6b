"""A user's Darknet cfg as a target, and the same text with new anchors."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anchorkit.anchors.matching import best_and_over
from anchorkit.anchors.paste import CELL_DECIMALS
from anchorkit.anchors.targets import TARGETS, Target
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import read_verbatim
from anchorkit.geometry import Anchors, Floats, SizeLike
from anchorkit.network.cfg import MAX_CFG_BYTES, Section, edit_cfg, format_pairs, parse_cfg
from anchorkit.network.graph import stated_resize
from anchorkit.network.outline import HeadOutline, outline_heads


@dataclass(frozen=True)
class DarknetFile:
    text: str
    target: Target
    heads: list[HeadOutline]

    @classmethod
    def read(cls, path: Path, size: SizeLike | None, mode: str | None) -> "DarknetFile":
        text = read_verbatim(path, MAX_CFG_BYTES)
        sections = parse_cfg(text, path)
        own = stated_resize(sections, path)
        resize = own.override(size, mode)
        if resize != own:
            notices.warning(f"{path} is set to {own}. These anchors are for {resize}: set [net] to match.")
        heads = outline_heads(sections, resize.size)
        kinds = {head.section.name for head in heads}
        if not heads or ("region" in kinds and len(heads) > 1):
            found = "a [region] among several heads" if heads else "no [region] or [yolo] head"
            raise AnchorkitError(f"the cfg has {found}", "Give a YOLOv2, v3 or v4 detector's cfg.", path)
        if any(head.stride[0] != head.stride[1] or head.stride[0] % 1 for head in heads):
            raise AnchorkitError(
                f"the heads' grids do not divide {resize.size}", "Use multiples of 32.", path
            )
        current = [_anchors_of(head) for head in heads]
        if not all(map(len, current)):
            notices.warning(
                f"The anchors in {path} are missing or do not fit its masks, so they are not scored."
            )
        target = replace(
            TARGETS["yolov2" if "region" in kinds else "yolov3"],
            name=path.name,
            resize=resize,
            strides=tuple(float(head.stride.mean()) for head in heads),
            k=sum(len(_mask_of(head)) for head in heads),
            current=np.unique(np.vstack(current), axis=0) if all(map(len, current)) else None,
            rule=best_and_over(heads[0].section.number("iou_thresh", 1)),
            head_inputs=round(np.mean([head.inputs for head in heads])),
            classes=heads[0].section.integer("classes", 20),
        )
        return cls(text, target, heads)

    def rewritten(self, anchors: Anchors, classes: int | None) -> str:
        """The text with `anchors`, `num`, `mask`, `filters` and, if given, `classes` set in every head."""
        changes: list[tuple[Section, dict[str, object]]] = []
        for head, mask in zip(self.heads, anchors.masks, strict=True):
            options: dict[str, object] = {"num": len(anchors)}
            if head.section.name == "region":
                options["anchors"] = format_pairs(anchors.shapes / head.stride, CELL_DECIMALS)
            else:
                options |= {"anchors": format_pairs(anchors.shapes, 2), "mask": ",".join(map(str, mask))}
            if classes is not None:
                options["classes"] = classes
            slot = (classes or head.section.integer("classes", 20)) + 1 + head.section.integer("coords", 4)
            changes += [(head.section, options), (head.feeder, {"filters": len(mask) * slot})]
        return edit_cfg(self.text, changes)


def _mask_of(head: HeadOutline) -> list[int]:
    return head.section.integers("mask") or list(range(head.section.integer("num", 1, most=256)))


def _anchors_of(head: HeadOutline) -> Floats:
    """The head's own anchors in input pixels; none if its list is absent or does not fit its mask."""
    sides, mask = np.array(head.section.numbers("anchors")), _mask_of(head)
    if len(sides) % 2 or (sides <= 0).any() or not all(0 <= index < len(sides) // 2 for index in mask):
        return np.empty((0, 2))
    return sides.reshape(-1, 2)[mask] * (head.stride if head.section.name == "region" else 1)
