"""Whether new anchors are worth the change."""

from typing import NamedTuple

from anchorkit.anchors.scoring import AnchorScore
from anchorkit.geometry import Anchors

# Fit is only loosely tied to mAP, so a small gain in it is no reason to train again.
NOTABLE_GAIN = 0.03
ENOUGH_RECALL = 0.98  # where YOLOv5 keeps the anchors that it has


class Contender(NamedTuple):
    name: str
    anchors: Anchors
    score: AnchorScore
    validation: AnchorScore | None


class Verdict(NamedTuple):
    good_enough: bool
    text: str


def judge(current: Contender, new: Contender) -> Verdict:
    """On the validation split if there is one, since anchors flatter the boxes they were fitted to."""
    before, after = current.validation or current.score, new.validation or new.score
    gain = after.mean_iou - before.mean_iou
    change = f"{'add' if gain >= 0 else 'lose'} {100 * abs(gain):.1f} points of mean IoU"
    if len(new.anchors) != len(current.anchors):
        change += f" with {len(new.anchors)} against {len(current.anchors)}"
    where = "on validation, " * bool(new.validation)
    if gain < NOTABLE_GAIN and before.recall >= min(ENOUGH_RECALL, after.recall - 0.005):
        return Verdict(True, f"The {current.name} anchors are good enough: {where}the new ones {change}.")
    if after.recall - before.recall > 0.001:
        change += f", and take best possible recall from {before.recall:.1%} to {after.recall:.1%}"
    return Verdict(
        False, f"The new anchors are worth trying in place of the {current.name} ones: {where}they {change}."
    )
