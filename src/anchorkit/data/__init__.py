"""Labelled datasets, read from the files that labelling tools write."""

from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.reading import DataLike, as_dataset, read_dataset, require_images

__all__ = ["DataLike", "Dataset", "ImageEntry", "as_dataset", "read_dataset", "require_images"]
