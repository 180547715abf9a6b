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
        """Empty if the data is not split."""

    def read(self, splits: Sequence[str]) -> "Dataset":
        """The images of these splits, or all for an unsplit source. Faults become `problems`."""

    def image_paths(self, splits: Sequence[str]) -> list[Path]:
        """Return the files of these splits' images. Most formats need not read the labels for it."""
        return self.read(splits).image_paths


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """N images and M boxes, as the labels give them. `cleaned` gives the boxes to learn from."""

    names: tuple[str, ...]
    images: tuple[ImageEntry, ...]
    sizes: Ints  # N×2 upright widths and heights
    faulty: Bools  # N: the image has an error among `problems`
    xyxy: Floats  # M×4 source pixels
    class_ids: Ints
    image_ids: Ints  # indices into `images`, never falling
    lines: Ints  # where the label file gives each box; 0 if it has no lines
    difficult: Bools
    crowd: Bools
    redundant: Bools  # no area inside the image, or a repeat of an earlier box
    problems: tuple[Problem, ...] = ()
    category_ids: tuple[int | str, ...] = ()  # each class's id in COCO labels
    split: str = "all"
    source: Source | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} images, {len(self.xyxy)} boxes, {len(self.names)} classes>"

    @property
    def unlabelled(self) -> Bools:
        """N flags, true for an image without a label file. An empty label file counts as labels."""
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

    def boxes(self, image_id: int) -> Boxes:
        start, stop = np.searchsorted(self.image_ids, [image_id, image_id + 1])
        return Boxes(self.xyxy[start:stop], self.class_ids[start:stop])

    def rows_by_image(self) -> list[range]:
        """Each image's rows in the box arrays."""
        starts = np.searchsorted(self.image_ids, np.arange(len(self) + 1)).tolist()
        return list(map(range, starts, starts[1:]))

    def shapes(self, resize: Resize) -> Floats:
        """M×2 box widths and heights in input pixels."""
        return (self.xyxy[:, 2:] - self.xyxy[:, :2]) * resize.scales(self.sizes)[self.image_ids]

    def centres(self, resize: Resize) -> Floats:
        """M×2 box centres in input pixels."""
        middles = (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2
        return (
            middles * resize.scales(self.sizes)[self.image_ids] + resize.corners(self.sizes)[self.image_ids]
        )

    def cleaned(self, *, crowds: bool = False) -> "Dataset":
        """Boxes clipped to their images, without duplicates, empty ones or, unless asked, crowds."""
        kept = self.select_boxes(~self.redundant & (crowds | ~self.crowd))
        limits = np.tile(kept.sizes.astype(np.float64), 2)[kept.image_ids]
        return replace(kept, xyxy=np.clip(kept.xyxy, 0, limits, out=limits))

    def select_boxes(self, keep: Bools) -> "Dataset":
        if keep.all():
            return self
        return replace(self, **{field: getattr(self, field)[keep] for field in _BOX_FIELDS})

    def with_boxes_of(self, other: "Dataset") -> "Dataset":
        """With the boxes of another dataset of the same images added."""
        order = np.argsort(np.concatenate([self.image_ids, other.image_ids]), kind="stable")
        joined: dict[str, Any] = {
            field: np.concatenate([getattr(self, field), getattr(other, field)])[order]
            for field in _BOX_FIELDS
        }
        return replace(self, **joined)

    def select_images(self, keep: Bools) -> "Dataset":
        kept = self.select_boxes(keep[self.image_ids])
        return replace(
            kept,
            images=tuple(image for image, wanted in zip(self.images, keep, strict=True) if wanted),
            sizes=self.sizes[keep],
            faulty=self.faulty[keep],
            image_ids=(np.cumsum(keep) - 1)[kept.image_ids],
        )

    def sample(self, count: int) -> "Dataset":
        """At most `count` images, evenly spread."""
        keep = np.zeros(len(self), bool)
        keep[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)] = True
        return self.select_images(keep)
