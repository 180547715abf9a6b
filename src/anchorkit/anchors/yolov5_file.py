"""A user's YOLOv5 or YOLOv7 model YAML as a target, and the same text with new anchors."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from anchorkit.anchors.paste import listed
from anchorkit.anchors.targets import TARGETS, Target
from anchorkit.data.documents import MAX_YAML_BYTES, read_yaml
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike, read_verbatim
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
_OTHER_MODULES = (
    "Bottleneck", "BottleneckCSP", "C3", "C3Ghost", "C3SPP", "C3TR", "C3x", "Concat", "SP", "SPP", "SPPCSPC",
    "SPPF", "Shortcut", "nn.BatchNorm2d", "nn.Upsample", "nn.ZeroPad2d",
)  # fmt: skip


def is_yaml(cfg: PathLike) -> bool:
    """Return whether a model's file is for `Yolov5File`. Any other is Darknet's."""
    return Path(cfg).suffix.lower() in (".yaml", ".yml")


@dataclass(frozen=True)
class Yolov5File:
    text: str
    target: Target

    @classmethod
    def read(cls, path: Path, size: SizeLike | None, mode: str | None) -> "Yolov5File":
        model = read_yaml(path)
        base = TARGETS["yolov5"]
        try:
            rows = model["anchors"]
            current = None if isinstance(rows, str) else np.array(rows, float).reshape(-1, 2)
            k_a_head = int(float(rows)) if current is None else len(current) // len(rows)
            strides = _strides(model, path)
            classes = int(model["nc"]) if "nc" in model else None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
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
        """Return the text with `anchors` and any `nc` set. Only those values' own characters change."""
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
        if classes is not None:
            if "nc" not in nodes:
                raise AnchorkitError(f"{self.target.name} has no nc to set", "Add `nc:` to it.")
            edits.append((nodes["nc"], str(classes)))
        for node, value in sorted(edits, key=lambda edit: -edit[0].start_mark.index):
            last = node
            while isinstance(last, yaml.SequenceNode) and not last.flow_style:  # it runs on over comments
                last = last.value[-1]
            indent = "  " if last is not node and node is old else ""
            label = re.match(r"&\S+\s+", text[node.start_mark.index :])  # aliases elsewhere still need it
            start = node.start_mark.index + (label.end() if label else 0)
            text = text[:start] + indent + value + text[last.end_mark.index :]
        return text


def _strides(model: dict[str, Any], path: Path) -> tuple[float, ...]:
    """Return the strides of the layers that the last one reads, or the usual ones if a module is unknown."""
    rows = model["anchors"]
    layers = [*model.get("backbone", ()), *model.get("head", ())]
    sources, _, detect, _ = layers.pop() if layers else ("   ", "", "", "")
    count = len(rows) if isinstance(rows, list) else len(sources) // (2 if "Aux" in detect else 1)
    usual = tuple((16.0 if count < 3 else 8.0) * 2**level for level in range(count))
    strides: list[float] = []
    for source, _, module, arguments in layers:
        stride = strides[int(source if isinstance(source, str) else source[0])] if strides else 1.0
        if len(arguments) > _STRIDE_ARGUMENT.get(module, len(arguments)):
            stride *= float(arguments[_STRIDE_ARGUMENT[module]])
        elif module == "nn.Upsample":
            stride /= float(arguments[1])
        strides.append(stride * _STRIDE_FACTOR.get(module, 1))
    traced = tuple(strides[int(index)] for index in sources[:count]) if layers else usual
    unknown = {module for _, _, module, _ in layers} - {*_STRIDE_ARGUMENT, *_STRIDE_FACTOR, *_OTHER_MODULES}
    if unknown and traced != usual:
        notices.warning(
            f"{path} uses {', '.join(sorted(unknown))}, so its strides are taken as {listed(usual)}. "
            "If they are not, give --strides."
        )
        return usual
    if not 0 < count == len(traced) or not all(0 < stride < 2**14 for stride in traced):
        raise ValueError(traced)
    return traced
