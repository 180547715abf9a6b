"""One split of a dataset, ready to be written."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.dataset import Dataset
from anchorkit.geometry import Floats
from anchorkit.progress import tracked


class Split(NamedTuple):
    """A split with the names of its files.

    Attributes:
        name: The split's name.
        data: Its images and boxes.
        files: A name for each image, with a stem that no other image in any split has.
        model: The name of the model that made the boxes, if one did. It is safe to put on a line of text.
        scores: That model's score for each box.
    """

    name: str
    data: Dataset
    files: Sequence[Path]
    model: str | None = None
    scores: Floats | None = None

    @property
    def mark(self) -> str | None:
        """The words that tell a model's labels from a person's."""
        return self.model and f"model-labelled by {self.model}"

    def class_name(self, row: int) -> str:
        return self.data.names[self.data.class_ids[row]]

    def corners(self, row: int) -> list[float]:
        return self.data.xyxy[row].round(4).tolist()

    def score_field(self, row: int) -> dict[str, float]:
        """Return `{"score": …}` for a model's box, and nothing for a person's."""
        return {} if self.scores is None else {"score": round(float(self.scores[row]), 4)}

    def copy_images(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for image, file in zip(tracked(self.data.images, "copying images"), self.files, strict=True):
            if image.path:
                shutil.copyfile(image.path, folder / file)

    def each(self) -> Iterator[tuple[Path, list[int], range]]:
        """Yield each image's file, size, and the rows of its boxes."""
        return zip(self.files, self.data.sizes.tolist(), self.data.rows_by_image(), strict=True)

    def labelled(self) -> Iterator[tuple[Path, list[int], range]]:
        """Yield `each` image but the unlabelled, which an empty label file would make background."""
        return compress(self.each(), ~self.data.unlabelled)


def folder_names(splits: Sequence[Split]) -> list[str]:
    """Return each split's subfolder for a labelling tool. Data that is all for training needs none."""
    names = [split.name for split in splits]
    return [""] if names == ["train"] else names
