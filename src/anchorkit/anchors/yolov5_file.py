"""A user's YOLOv5 or YOLOv7 model YAML as a target, and the same text with new anchors."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from anchorkit.anchors.paste import listed
from anchorkit.anchors.targets import TARGETS, Target
from anchorkit.data.documents import MAX_YAML_BYTES, read_yaml
from anchorkit.errors import AnchorkitError
from anchorkit.files import read_verbatim
from anchorkit.geometry import Anchors, SizeLike

# Modules that change the stride: by the argument at this place, or always by this factor.
_STRIDE_ARGUMENT = {
    "Conv": 2,
    "DWConv": 2,
    "GhostConv": 2,
    "RepConv": 2,
    "GhostBottleneck": 2,
    "nn.MaxPool2d": 1,
}
_STRIDE_FACTOR = {"Focus": 2, "ReOrg": 2, "MP": 2, "DownC": 2, "Contract": 2, "Expand": 0.5}


@dataclass(frozen=True)
class Yolov5File:
    text: str
    target: Target

    @classmethod
    def read(cls, path: Path, size: SizeLike | None, mode: str | None) -> "Yolov5File":
        model, base = read_yaml(path), TARGETS["yolov5"]
        try:
            rows = model["anchors"]
            current = None if isinstance(rows, str) else np.array(rows, float).reshape(-1, 2)
            k_a_head = int(float(rows)) if current is None else len(current) // len(rows)
            strides = (
                _strides(model) if "head" in model else base.strides if current is None else _usual(len(rows))
            )
            classes = int(model["nc"]) if "nc" in model else None
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise AnchorkitError(
                "this is not a YOLOv5 model with anchors",
                "Give a model's YAML, whose `anchors` has one row of pairs for each head, all as long.",
                path,
            ) from error
        usable = current is not None and (np.isfinite(current) & (current > 0)).all()
        target = replace(
            base,
            name=path.name,
            resize=base.resize.override(size, mode),
            strides=strides,
            k=k_a_head * len(strides),
            current=current if usable else None,
            classes=classes,
        )
        return cls(read_verbatim(path, MAX_YAML_BYTES), target)

    def rewritten(self, anchors: Anchors, classes: int | None) -> str:
        """The text with `anchors` and, if given, `nc` set. Only those values' own characters change."""
        try:
            root: Any = yaml.compose(self.text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise AnchorkitError(f"{self.target.name} is not UTF-8 text", "Save it as UTF-8.") from error
        nodes = {key.value: value for key, value in root.value}
        rows = [f"[{listed(anchors.shapes[list(mask)].ravel())}]" for mask in anchors.masks]
        old = nodes["anchors"]
        if isinstance(old, yaml.SequenceNode) and len(old.value) == len(rows):
            edits = list(zip(old.value, rows, strict=True))
        else:
            edits = [(old, f"[{', '.join(rows)}]")]
        text = self.text
        if classes is not None and "nc" in nodes:
            edits.append((nodes["nc"], str(classes)))
        for node, value in sorted(edits, key=lambda edit: -edit[0].start_mark.index):
            last = node
            while isinstance(last, yaml.SequenceNode) and not last.flow_style:  # it runs on over comments
                last = last.value[-1]
            indent = "  " * (last is not node and node is old)
            text = text[: node.start_mark.index] + indent + value + text[last.end_mark.index :]
        return text


def _usual(heads: int) -> tuple[float, ...]:
    return tuple((16.0 if heads < 3 else 8.0) * 2**level for level in range(heads))


def _strides(model: dict[str, Any]) -> tuple[float, ...]:
    """The strides of the layers that the last one reads."""
    layers = [*model["backbone"], *model["head"]]
    heads = layers.pop()[0]
    strides: list[float] = []
    for source, _, module, arguments in layers:
        stride = strides[int(source if isinstance(source, str) else source[0])] if strides else 1.0
        if len(arguments) > _STRIDE_ARGUMENT.get(module, len(arguments)):
            stride *= float(arguments[_STRIDE_ARGUMENT[module]])
        elif module == "nn.Upsample":
            stride /= float(arguments[1])
        strides.append(stride * _STRIDE_FACTOR.get(module, 1))
    found = tuple(strides[int(index)] for index in heads)
    if not found or not all(0 < stride < 2**14 for stride in found):
        raise ValueError(found)
    # YOLOv7's auxiliary heads repeat the strides of the main ones, and share their anchors.
    return tuple(dict.fromkeys(found))
