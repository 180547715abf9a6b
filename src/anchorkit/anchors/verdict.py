"""Whether new anchors are worth the change."""

from anchorkit.anchors.scoring import Fit

# Fit is only loosely tied to mAP, so a small gain in it is no reason to train again.
NOTABLE_GAIN = 0.03
ENOUGH_RECALL = 0.98  # where YOLOv5 keeps the anchors that it has


def good_enough(current: Fit, new: Fit) -> bool:
    reaches_boxes = current.recall >= min(ENOUGH_RECALL, new.recall - 0.005)
    return reaches_boxes and new.mean_iou - current.mean_iou < NOTABLE_GAIN


def verdict(name: str, current: Fit, new: Fit) -> str:
    gain = 100 * (new.mean_iou - current.mean_iou)
    change = f"add {gain:.1f} points of mean IoU" if gain >= 0.05 else "fit no better"
    if good_enough(current, new):
        return f"The {name} anchors are good enough: the new ones {change}. Retraining is unlikely to pay."
    recall = f", and take best possible recall from {current.recall:.1%} to {new.recall:.1%}"
    return (
        f"The new anchors are worth training with: beside the {name} ones they {change}"
        f"{recall if new.recall - current.recall > 0.001 else ''}."
    )
