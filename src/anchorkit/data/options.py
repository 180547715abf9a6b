"""The options of every command that takes DATA, and the reading of a dataset by them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from anchorkit.data.dataset import Dataset, Source
from anchorkit.data.reading import UNLABELLED_CHOICES, DataLike, read_splits
from anchorkit.data.splits import pick_splits
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import PathLike
from anchorkit.options import Option, Options, documents, listed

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
class SourceOptions(Options):
    """Which labels and images make up the dataset."""

    split: Annotated[str | None, Option("The split to use, or `all`.", "NAME")] = None
    format: Annotated[str | None, Option("The labels' format, if it is not recognised.", "NAME")] = None
    images: Annotated[PathLike | None, Option("Where the images are, if the labels do not say.", "DIR")] = (
        None
    )

    def open(self, path: PathLike, purpose: str) -> tuple[Source, list[str]]:
        """Return the dataset at `path` unread, and the splits to read, by default those for `purpose`."""
        from anchorkit.data.formats import open_source  # slow to load, and `detect` needs none of it

        source = open_source(Path(path), self.format, None if self.images is None else Path(self.images))
        return source, pick_splits(source.splits, self.split, purpose, source.path)


@dataclass(frozen=True, kw_only=True)
class DataOptions(SourceOptions):
    skip_bad: SkipBad = False

    def dataset(self, data: DataLike, purpose: str) -> Dataset:
        """Return `data` if it is already read. Otherwise read it, by default at the split for `purpose`."""
        if isinstance(data, Dataset):
            if self.split or self.format or self.images:
                remedy = "Give `split` and the like to read_dataset."
                raise AnchorkitError("a Dataset is one split already", remedy)
            return data
        dataset = read_splits(*self.open(data, purpose), skip_bad=self.skip_bad)
        if purpose == "train" and (crowds := int(dataset.crowd.sum())):
            notices.warning(f"Left out of anchors and training: {counted(crowds, 'crowd box')}.")
        return dataset


@dataclass(frozen=True, kw_only=True)
class ConvertOptions(DataOptions):
    val_share: Annotated[float, Option("Split the images anew, with this share for validation.", "SHARE")] = 0
    test_share: Annotated[float, Option("Split the images anew, with this share for testing.", "SHARE")] = 0
    group_similar: Annotated[bool, Option("Keep near-duplicate images on one side of a new split.")] = True
    seed: Annotated[int, Option("Fixes how the images are split anew.", limits=(0, 2**63 - 1))] = 0
    unlabelled: Annotated[
        str | None,
        Option(
            "Leave out images without a label file, or write them as background.", choices=UNLABELLED_CHOICES
        ),
    ] = None
    rename: Annotated[
        Mapping[str | int, str] | Sequence[str],
        Option(
            "Rename a class. Classes that get one name are joined.",
            "OLD=NEW",
            parse=lambda value: value if isinstance(value, Mapping) else listed(value),
            repeated=True,
        ),
    ] = ()
    drop: Annotated[
        Sequence[str | int], Option("Leave out these classes' boxes.", "A,B", parse=listed, repeated=True)
    ] = ()

    @property
    def deals(self) -> bool:
        """Whether the images are split anew."""
        return bool(self.val_share or self.test_share)

    def __post_init__(self) -> None:
        if not (self.val_share >= 0 and self.test_share >= 0 and self.val_share + self.test_share < 1):
            remedy = "Give fractions, such as --val-share 0.2."
            raise AnchorkitError("the shares must leave images to train on", remedy)


@documents(DataOptions)
def read_dataset(
    path: PathLike, split: str | None = None, *, purpose: str = "train", **options: Any
) -> Dataset:
    """Read a folder, file or zip of labels, recognising its format unless one is named.

    An error in the labels is raised. With `skip_bad` it leaves out its whole image instead, so that no
    object becomes background.

    Args:
        path: The dataset's folder, file or zip.
        split: The split to read, or `all`.
        purpose: Picks the split if none is named: `train`, `val` or `all`.
        **options: The fields of `DataOptions`, which are named like the commands' options.

    Returns:
        The images of that split, with their boxes as the labels give them.

    Example:
        >>> data = anchorkit.read_dataset("runs/demo/data", split="val")
        >>> data.names
        ('disc', 'pillar', 'wedge')
    """
    return DataOptions.parse(split=split, **options).dataset(path, purpose)
