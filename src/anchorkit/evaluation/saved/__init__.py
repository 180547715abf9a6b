"""Detections that any tool has saved, read against the dataset that they are for."""

from anchorkit.evaluation.saved.reading import DETECTION_FORMATS, read_detections

__all__ = ["DETECTION_FORMATS", "read_detections"]
