"""Accuracy, from detections and labels alone."""

from anchorkit.evaluation.coco import coco_metrics
from anchorkit.evaluation.greedy import darknet_metrics, voc07_metrics, voc12_metrics
from anchorkit.evaluation.metrics import Metrics

PROTOCOLS = {"coco": coco_metrics, "voc07": voc07_metrics, "voc12": voc12_metrics, "darknet": darknet_metrics}

__all__ = ["PROTOCOLS", "Metrics", "coco_metrics"]
