"""The options that say how a dataset is read. Every command that takes DATA has them."""

from dataclasses import dataclass
from typing import Annotated

from anchorkit.data.dataset import Dataset
from anchorkit.data.reading import UNLABELLED_CHOICES, DataLike, read_dataset
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.options import Option, Options

SkipBad = Annotated[bool, Option("Leave out images that have errors, and go on.")]
Unlabelled = Annotated[
    str | None,
    Option(
        "What images without a label file are. It is needed once they are over a fifth of a split.",
        choices=UNLABELLED_CHOICES,
        stored=True,
    ),
]


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    split: Annotated[str | None, Option("The split to use, or `all`.", "NAME")] = None
    format: Annotated[str | None, Option("The labels' format, if it is not recognised.", "NAME")] = None
    images: Annotated[PathLike | None, Option("Where the images are, if the labels do not say.", "DIR")] = (
        None
    )
    skip_bad: SkipBad = False

    def dataset(self, data: DataLike, purpose: str) -> Dataset:
        """Return `data` if it is already read. Otherwise read it, by default at the split for `purpose`."""
        if not isinstance(data, Dataset):
            return read_dataset(
                data,
                self.split,
                format=self.format,
                images=self.images,
                skip_bad=self.skip_bad,
                purpose=purpose,
            )
        if self.split or self.format or self.images:
            raise AnchorkitError(
                "a Dataset is one split already", "Give `split` and the like to read_dataset."
            )
        return data
