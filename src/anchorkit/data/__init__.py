"""Labelled datasets, read from the files that labelling tools write."""

from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.options import read_dataset
from anchorkit.data.reading import DataLike, require_images

__all__ = ["DataLike", "Dataset", "ImageEntry", "read_dataset", "require_images"]
