"""Detections that any tool has saved, read against the dataset that they are for."""
