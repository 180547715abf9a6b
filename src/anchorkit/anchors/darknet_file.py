"""A user's Darknet cfg as a target, and the same text with new anchors."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anchorkit.anchors.matching import best_and_over
from anchorkit.anchors.targets import TARGETS, Target
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import read_verbatim
from anchorkit.geometry import Anchors, SizeLike
from anchorkit.models import resolve_model
from anchorkit.network.cfg import MAX_CFG_BYTES, edit_cfg, parse_cfg
from anchorkit.network.graph import measure_heads, stated_resize
from anchorkit.network.heads import Head


@dataclass(frozen=True)
class DarknetFile:
    text: str
    target: Target
    heads: list[Head]

    @classmethod
    def read(cls, model: Path, size: SizeLike | None, mode: str | None) -> "DarknetFile":
        """Read a MODEL's own cfg. One that has no such file, as a named model has not, writes its cfg."""
        source = resolve_model(model)
        path = source.cfg or model
        text = read_verbatim(path, MAX_CFG_BYTES) if source.cfg else source.network().to_cfg()
        sections = parse_cfg(text, path)
        own = stated_resize(sections, path)
        resize = own.override(size, mode)
        if resize != own:
            notices.warning(f"{path} is set to {own}. These anchors are for {resize}: set [net] to match.")
        heads = measure_heads(sections, resize.size)
        kinds = {head.section.name for head in heads}
        if not heads or ("region" in kinds and len(heads) > 1):
            found = "a [region] among several heads" if heads else "no [region] or [yolo] head"
            raise AnchorkitError(f"the cfg has {found}", "Give a YOLOv2, v3 or v4 detector's cfg.", path)
        if any(head.stride[0] != head.stride[1] or head.stride[0] % 1 for head in heads):
            raise AnchorkitError(
                f"the heads' grids do not divide {resize.size}", "Use multiples of 32.", path
            )
        usable = all(0 <= index < len(head.listed_anchors) for head in heads for index in head.mask)
        if not usable:
            notices.warning(
                f"The anchors in {path} are missing or do not fit its masks, so they are not scored."
            )
        filter_sizes = [head.feeder.input_shape.channels * head.feeder.size**2 for head in heads]
        target = replace(
            TARGETS["yolov2" if "region" in kinds else "yolov3"],
            name=path.name,
            resize=resize,
            strides=tuple(head.mean_stride for head in heads),
            k=sum(len(head.mask) for head in heads),
            current=np.unique(np.vstack([head.anchors for head in heads]), axis=0) if usable else None,
            rule=best_and_over(heads[0].section.number("iou_thresh", 1)),
            head_inputs=round(np.mean(filter_sizes)),
            classes=heads[0].classes,
        )
        return cls(text, target, heads)

    def rewritten(self, anchors: Anchors, classes: int | None) -> str:
        """Return the text with `anchors`, `num`, `mask`, `filters` and any `classes` set in every head."""
        changes = [
            (layer.section, options)
            for head, mask in zip(self.heads, anchors.masks, strict=True)
            for layer, options in head.edits(anchors, mask, classes)
        ]
        return edit_cfg(self.text, changes)
