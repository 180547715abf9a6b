"""Accuracy, from detections and labels alone."""

from anchorkit.metrics.coco import coco_metrics
from anchorkit.metrics.result import Metrics

__all__ = ["Metrics", "coco_metrics"]
