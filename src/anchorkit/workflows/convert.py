"""Rewriting a dataset in another format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchorkit.claims import job
from anchorkit.data.conversion import losses, prepare_splits, read_parts
from anchorkit.data.options import ConvertOptions
from anchorkit.data.writers import WRITERS
from anchorkit.errors import AnchorkitError, choose
from anchorkit.files import PathLike, claim_folder, staged_folder
from anchorkit.options import documents


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote.

    Attributes:
        splits: The number of images in each split.
        boxes: The number of boxes in all of them.
        lost: A sentence for each thing that the new format could not hold.
    """

    splits: dict[str, int]
    boxes: int
    lost: tuple[str, ...]


@job()
@documents(ConvertOptions)
def convert(path: PathLike, out: PathLike, *, to: str, **options: Any) -> Conversion:
    """Write a dataset's labels in another format, with copies of its images.

    Every split is converted and keeps its images, unless `split` picks one or a share deals them out anew.
    Identical images are then kept together.

    Images without a label file stay without one, unless `unlabelled` says otherwise. COCO cannot express
    that, so there they are background if they are at most a fifth of a split, and otherwise an error.

    Args:
        path: The dataset's folder, file or zip.
        out: A new or empty folder.
        to: The format to write: `darknet`, `yolo`, `voc` or `coco`.
        **options: The fields of `ConvertOptions`, which are named like the command's options.

    Returns:
        The number of images in each of the `splits`, the number of `boxes`, and what was `lost`.

    Example:
        >>> done = anchorkit.convert("runs/demo/data", "runs/as-coco", to="coco")
        >>> list(done.splits)
        ['train', 'val']
    """
    to = choose(to, WRITERS, "format to write")
    chosen = ConvertOptions.parse(**options)
    folder = Path(out)
    if claim_folder(folder):
        raise AnchorkitError("this already exists", "Give --out a new or empty folder.", folder)
    parts = read_parts(path, to, chosen)
    splits = list(prepare_splits(parts, WRITERS[to]))
    with staged_folder(folder) as staging:
        WRITERS[to].write(splits, staging)
    images = {one.name: len(one.data) for one in splits}
    boxes = sum(len(one.data.xyxy) for one in splits)
    return Conversion(images, boxes, tuple(losses(list(parts.values()), to)))
