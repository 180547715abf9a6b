"""Accuracy, from detections and labels alone."""

from collections.abc import Callable
from functools import partial

from anchorkit.evaluation.coco import coco_metrics
from anchorkit.evaluation.greedy import greedy_metrics
from anchorkit.evaluation.metrics import Metrics

# Each takes a dataset, and a `Detections` for each of its images.
PROTOCOLS: dict[str, Callable[..., Metrics]] = {"coco": coco_metrics}
PROTOCOLS |= {name: partial(greedy_metrics, name) for name in ("voc07", "voc12", "darknet")}

__all__ = ["PROTOCOLS", "Metrics", "coco_metrics"]
