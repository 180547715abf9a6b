"""Rewriting datasets in another format, as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anchorkit.claims import job
from anchorkit.data.conversion import combine, losses, prepare_splits, read_parts
from anchorkit.data.options import ConvertOptions
from anchorkit.data.writers import WRITERS, choose_writer
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike, claim_empty_folder, staged_folder
from anchorkit.options import documents, listed


@dataclass(frozen=True)
class Conversion:
    """What `convert` wrote.

    Attributes:
        splits: The number of images in each split.
        boxes: The number of boxes in all of them.
        lost: A sentence for each thing that the new format could not hold.
        replaced: The number of images whose labels gave way to later ones in a merge.
    """

    splits: dict[str, int]
    boxes: int
    lost: tuple[str, ...]
    replaced: int


@job()
@documents(ConvertOptions)
def convert(path: PathLike | Sequence[PathLike], out: PathLike, *, to: str, **options: Any) -> Conversion:
    """Write a dataset in another format, or merge several, with copies of the images.

    Every split is converted and keeps its images, unless `split` picks one or a share deals them out anew.
    Copies and near-duplicates are then kept together. In a merge, classes match by name, and an image that
    several datasets have appears once, with its last labels.

    Images without a label file stay without one, unless `unlabelled` says otherwise. COCO and CVAT cannot
    express that, so there they are background if they are at most a fifth of a split, and otherwise an error.

    Args:
        path: A dataset's folder, file or zip, or a list of them.
        out: A new or empty folder.
        to: The format to write: `darknet`, `yolo`, `voc`, `coco`, `cvat`, `label-studio` or `labelme`.
        **options: The fields of `ConvertOptions`, which are named like the command's options.
            `rename` may be a dict from old names to new ones.

    Returns:
        The number of images in each of the `splits`, the number of `boxes`, what was `lost`, and how many
        images' labels were `replaced`.

    Example:
        >>> done = anchorkit.convert("runs/demo/data", "runs/as-coco", to="coco", rename={"disc": "circle"})
        >>> list(done.splits)
        ['train', 'val']
    """
    to = choose_writer(to)
    chosen = ConvertOptions.parse(**options)
    if not (paths := listed(path)):
        raise AnchorkitError("no dataset is given", "Give at least one.")
    claim_empty_folder(folder := Path(out))
    # A zip stays unpacked while these last.
    datasets = [read_parts(one, chosen, merging=len(paths) > 1) for one in paths]
    parts, replaced = combine(datasets, to, chosen)
    splits = list(prepare_splits(parts, WRITERS[to]))
    with staged_folder(folder) as staging:
        WRITERS[to].write(splits, staging)
    images = {one.name: len(one.data) for one in splits}
    boxes = sum(len(one.data.xyxy) for one in splits)
    return Conversion(images, boxes, tuple(losses(list(parts.values()), to)), replaced)
