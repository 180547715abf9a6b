"""A dataset in memory: its images, and its boxes as flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from anchorkit.errors import Problem
from anchorkit.geometry import Bools, Boxes, Floats, Ints, Resize
from anchorkit.geometry.arrays import freeze_arrays

_BOX_FIELDS = ("xyxy", "class_ids", "image_ids", "lines", "difficult", "crowd", "redundant")


class ImageEntry(NamedTuple):
    """`path` is None if the image was not found, and `labels` if it has no label file."""

    name: str
    path: Path | None
    labels: Path | None
    id: int | str | None = None  # in COCO labels

    @property
    def file(self) -> Path:
        """The file to name in a message about this image's labels."""
        return self.labels or self.path or Path(self.name)


class Source(Protocol):
    """A dataset on disk, in a known format."""

    path: Path

    @property
    def splits(self) -> Sequence[str]:
        """The names of the splits. There are none if the data is not split."""

    def read(self, splits: Sequence[str]) -> "Dataset":
        """Read the images of these splits, or all of an unsplit source. Faults become `problems`."""

    def image_paths(self, splits: Sequence[str]) -> list[Path]:
        """Return the files of these splits' images. Most formats need not read the labels for it."""
        return self.read(splits).image_paths


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """N images and M boxes, as the labels give them. `read_dataset` makes one, and its arrays are read-only.

    Args:
        names: The class names, in the order of their ids.
        images: Each image's `name`, its `path`, and the file of its `labels`.
        sizes: N×2 widths and heights of the upright images.
        faulty: N flags, true for an image that has an error among `problems`.
        xyxy: M×4 corners, in pixels of the upright image.
        class_ids: Each box's index into `names`.
        image_ids: Each box's index into `images`. The boxes are in this order.
        lines: The line of the label file that gives each box, or 0 if the format has no lines.
        difficult: M flags, true for a box that the labels mark as difficult.
        crowd: M flags, true for a box around a crowd of objects.
        redundant: M flags, true for a box that has no area inside its image, or repeats an earlier one.
        problems: The errors and warnings that reading found.
        category_ids: Each class's id, if the labels are COCO's.
        split: The name of the split that was read.
        source: The dataset on disk, from which other splits can be read.

    Example:
        >>> data = anchorkit.read_dataset("runs/demo/data", split="val")
        >>> data.images[0].name
        '0000.jpg'
        >>> first_boxes = data.xyxy[data.image_ids == 0]
    """

    names: tuple[str, ...]
    images: tuple[ImageEntry, ...]
    sizes: Ints
    faulty: Bools
    xyxy: Floats
    class_ids: Ints
    image_ids: Ints
    lines: Ints
    difficult: Bools
    crowd: Bools
    redundant: Bools
    problems: tuple[Problem, ...] = ()
    category_ids: tuple[int | str, ...] = ()
    split: str = "all"
    source: Source | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} images, {len(self.xyxy)} boxes, {len(self.names)} classes>"

    @property
    def name(self) -> str:
        """What reports call the dataset: the name of its folder or file, if it has one."""
        return self.source.path.resolve().name if self.source else "the given data"

    @property
    def unlabelled(self) -> Bools:
        """N flags, true for an image without a label file. An empty label file counts as labels.

        Example:
            >>> bool(anchorkit.read_dataset("runs/demo/data").unlabelled.any())
            False
        """
        return np.array([image.labels is None for image in self.images], dtype=bool)

    @property
    def image_paths(self) -> list[Path]:
        """The files of the images that were found."""
        return [image.path for image in self.images if image.path]

    @property
    def files(self) -> Iterator[Path]:
        """The source's path, every image and every label file, so that no output replaces one."""
        if self.source:
            yield self.source.path
        yield from self.image_paths
        yield from dict.fromkeys(image.labels for image in self.images if image.labels)

    def path_of(self, image_id: int) -> Path:
        """Return an image's file, or its bare name if that was not found."""
        image = self.images[image_id]
        return image.path or Path(image.name)

    def boxes(self, image_id: int) -> Boxes:
        """Return the boxes of the image with this index."""
        start, stop = np.searchsorted(self.image_ids, [image_id, image_id + 1])
        return Boxes(self.xyxy[start:stop], self.class_ids[start:stop])

    def rows_by_image(self) -> list[range]:
        """Return each image's rows in the box arrays."""
        starts = np.searchsorted(self.image_ids, np.arange(len(self) + 1)).tolist()
        return list(map(range, starts, starts[1:]))

    def shapes(self, resize: Resize) -> Floats:
        """Return M×2 box widths and heights in input pixels."""
        return (self.xyxy[:, 2:] - self.xyxy[:, :2]) * resize.scales(self.sizes)[self.image_ids]

    def centres(self, resize: Resize) -> Floats:
        """Return M×2 box centres in input pixels."""
        middles = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        scales = resize.scales(self.sizes)[self.image_ids]
        return middles * scales + resize.corners(self.sizes)[self.image_ids]

    def cleaned(self, *, crowds: bool = False) -> "Dataset":
        """Keep the boxes that training uses.

        Args:
            crowds: Whether to keep crowd boxes too.

        Returns:
            The same images, with their boxes clipped to them, and without duplicates or empty boxes.

        Example:
            >>> boxes = anchorkit.read_dataset("runs/demo/data").cleaned().xyxy
        """
        kept = self.select_boxes(~self.redundant & (crowds | ~self.crowd))
        limits = np.tile(kept.sizes.astype(np.float64), 2)[kept.image_ids]
        return replace(kept, xyxy=np.clip(kept.xyxy, 0, limits, out=limits))

    def select_boxes(self, keep: Bools) -> "Dataset":
        """Return the same images, with only the boxes that the M flags of `keep` mark."""
        if keep.all():
            return self
        return replace(self, **{field: getattr(self, field)[keep] for field in _BOX_FIELDS})

    def with_boxes_of(self, other: "Dataset") -> "Dataset":
        """Return this dataset with the boxes of `other` added. Both must have the same images."""
        order = np.argsort(np.concatenate([self.image_ids, other.image_ids]), kind="stable")
        joined: dict[str, Any] = {
            field: np.concatenate([getattr(self, field), getattr(other, field)])[order]
            for field in _BOX_FIELDS
        }
        return replace(self, **joined)

    def select_images(self, keep: Bools) -> "Dataset":
        """Return the images that the N flags of `keep` mark, with their boxes."""
        kept = self.select_boxes(keep[self.image_ids])
        return replace(
            kept,
            images=tuple(image for image, wanted in zip(self.images, keep, strict=True) if wanted),
            sizes=self.sizes[keep],
            faulty=self.faulty[keep],
            image_ids=(np.cumsum(keep) - 1)[kept.image_ids],
        )

    def sample(self, count: int) -> "Dataset":
        """Return at most `count` images, evenly spread."""
        keep = np.zeros(len(self), bool)
        keep[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)] = True
        return self.select_images(keep)


def concatenate(parts: Sequence[Dataset]) -> Dataset:
    """Return the images of all the parts, one part after another. They must have the same classes."""
    starts = np.cumsum([0, *map(len, parts)])
    parts = [
        replace(part, image_ids=part.image_ids + start) for part, start in zip(parts, starts, strict=False)
    ]
    arrays: dict[str, Any] = {
        field: np.concatenate([getattr(part, field) for part in parts])
        for field in (*_BOX_FIELDS, "sizes", "faulty")
    }
    return Dataset(
        names=parts[0].names,
        images=tuple(image for part in parts for image in part.images),
        problems=tuple(problem for part in parts for problem in part.problems),
        category_ids=parts[0].category_ids,
        **arrays,
    )
