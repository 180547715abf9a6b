"""Rewriting a dataset in another format."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from anchorkit.claims import job
from anchorkit.data import Dataset
from anchorkit.data.copies import copy_groups
from anchorkit.data.folders import PICTURE_SUFFIXES, fold
from anchorkit.data.formats import open_source
from anchorkit.data.names import are_numbered, to_stored
from anchorkit.data.pairing import is_label_file
from anchorkit.data.reading import EmptySplitError, read_splits, settle_unlabelled
from anchorkit.data.splits import disjoint_splits, pick_splits
from anchorkit.data.writers import WRITERS, Split, Writer
from anchorkit.errors import AnchorkitError, choose, counted, notices
from anchorkit.files import PathLike, claim_folder, staged_folder


@dataclass(frozen=True)
class Conversion:
    """`splits` counts each one's images. `lost` says, a sentence each, what the new format could not hold."""

    splits: dict[str, int]
    boxes: int
    lost: tuple[str, ...]


@job()
def convert(
    path: PathLike,
    out: PathLike,
    *,
    to: str,
    split: str | None = None,
    val_share: float = 0,
    test_share: float = 0,
    seed: int = 0,
    format: str | None = None,
    images: PathLike | None = None,
    skip_bad: bool = False,
    unlabelled: str | None = None,
) -> Conversion:
    """Write labels and copies of the images to a new folder.

    Args:
        path: The dataset's folder, file or zip.
        out: A new or empty folder.
        to: The format to write: `darknet`, `yolo`, `voc` or `coco`.
        split: The one split to convert. By default all are, and they stay as they are.
        val_share: Deal the images out anew, with this share for validation. Identical images stay together.
        test_share: The same, for testing.
        seed: Fixes how the images are dealt out.
        format: The format to read, if it is not to be recognised.
        images: The images' folder, if they are not with the labels.
        skip_bad: Leave out the images that have errors, instead of stopping.
        unlabelled: `skip` leaves out the images without a label file, and `background` writes them as
            images of no object. By default they stay without a label file. COCO cannot say that, so there
            they are background if they are at most a fifth of a split, and otherwise an error.
    """
    to, folder = choose(to, WRITERS, "format to write"), Path(out)
    if not (val_share >= 0 and test_share >= 0 and val_share + test_share < 1):
        raise AnchorkitError(
            "the shares must leave images to train on", "Give fractions, such as --val-share 0.2."
        )
    if claim_folder(folder):
        raise AnchorkitError("this already exists", "Give --out a new or empty folder.", folder)
    source = open_source(Path(path), format, None if images is None else Path(images))
    picked = pick_splits(source.splits, split, "all", source.path)

    def read(names: list[str]) -> Dataset:
        return _with_unlabelled(read_splits(source, names, skip_bad=skip_bad), unlabelled, WRITERS[to])

    if val_share or test_share or len(picked) < 2:
        whole = read(picked)
        parts = (
            _deal(whole, val_share, test_share, seed)
            if val_share or test_share
            else {picked[0] if picked else "train": whole}
        )
    else:
        parts = {}
        for name in disjoint_splits(picked):
            try:
                parts[name] = read([name])
            except EmptySplitError as error:
                notices.warning(f"Left out: {error.message}.")
        if "trainval" in picked and len(source.read(disjoint_splits(picked))) < len(source.read(picked)):
            raise AnchorkitError(
                "trainval has images that train and val lack", "Choose with --split.", source.path
            )
        if not parts:
            raise AnchorkitError("no split has labelled images", "Check the dataset.", source.path)
    splits = list(_prepared(parts if to == "voc" else _standard_names(parts, to), WRITERS[to]))
    with staged_folder(folder) as staging:
        WRITERS[to].write(splits, staging)
    boxes = sum(len(one.data.xyxy) for one in splits)
    return Conversion(
        {one.name: len(one.data) for one in splits}, boxes, tuple(_losses(list(parts.values()), to))
    )


def _with_unlabelled(dataset: Dataset, choice: str | None, writer: Writer) -> Dataset:
    if choice is None and writer.unlabelled:
        return dataset
    settled = settle_unlabelled(dataset, choice)
    if choice is None:
        return settled
    # The images that are still without labels were declared background, so they count as labelled.
    return replace(settled, images=tuple(image._replace(labels=image.file) for image in settled.images))


def _standard_names(parts: dict[str, Dataset], to: str) -> dict[str, Dataset]:
    """Only VOC's lists can have any name. Where there is no `train`, one other split can take its place."""
    others = [name for name in parts if name not in ("train", "val", "test")]
    if len(others) > 1 or (others and "train" in parts):
        raise AnchorkitError(
            f"{to} has no place for the split {others[-1]!r}",
            "Take one split with --split, or deal all the images out anew with --val-share.",
        )
    return {"train" if name in others else name: part for name, part in parts.items()}


def _deal(dataset: Dataset, val_share: float, test_share: float, seed: int) -> dict[str, Dataset]:
    val, test = (max(1, round(share * len(dataset))) if share else 0 for share in (val_share, test_share))
    if val + test >= len(dataset):
        raise AnchorkitError(
            f"{counted(len(dataset), 'image')} cannot fill these splits", "Give smaller shares."
        )
    dealt = np.random.default_rng(seed).permutation(
        np.repeat(["train", "val", "test"], [len(dataset) - val - test, val, test])
    )
    if groups := copy_groups(dataset.image_paths):
        dealt = _deal_groups(dataset, groups, {"val": val, "test": test}, seed)
    return {name: dataset.select_images(dealt == name) for name in ("train", "val", "test") if name in dealt}


def _deal_groups(
    dataset: Dataset, groups: list[list[Path]], wanted: dict[str, int], seed: int
) -> NDArray[np.str_]:
    """Name each image's split, keeping copies together and coming as near to `wanted` as they allow."""
    first_copy = {path: group[0] for group in groups for path in group}
    members: dict[Path | int, list[int]] = {}
    for number, image in enumerate(dataset.images):
        members.setdefault(first_copy.get(image.path, image.path) if image.path else number, []).append(
            number
        )
    waiting = list(members.values())
    np.random.default_rng(seed).shuffle(waiting)
    dealt = np.full(len(dataset), "train")
    for name, room in wanted.items():
        if not room:
            continue
        if len(waiting) < 2:
            raise AnchorkitError(
                f"{counted(len(members), 'different image')} cannot fill these splits",
                "Add images that are not copies of these.",
            )
        room = max(room, min(map(len, waiting)))
        passed = []
        for group in waiting:
            if len(group) <= room:
                dealt[group] = name
                room -= len(group)
            else:
                passed.append(group)
        waiting = passed
    return dealt


def _prepared(parts: dict[str, Dataset], writer: Writer) -> Iterator[Split]:
    """Cleaned boxes, one numbering of classes, and a safe name of its own for every image."""
    names = tuple(dict.fromkeys(name for part in parts.values() for name in part.names))
    numbers, first = {name: number for number, name in enumerate(names)}, next(iter(parts.values()))
    category_ids = first.category_ids if len(set(first.category_ids)) == len(names) else ()
    stored = to_stored(first.names) if first.names == names else names
    copies: dict[str, int] = {}
    for split, part in parts.items():
        data = part.cleaned(crowds=writer.crowd)
        class_ids = np.array([numbers[name] for name in data.names], np.int64)[data.class_ids]
        files = []
        for image in data.images:
            name = PureWindowsPath(image.path or image.name)
            stem, suffix = (
                (name.stem, name.suffix) if name.suffix.lower() in PICTURE_SUFFIXES else (name.name, ".jpg")
            )
            stem = (
                re.sub(r"[^\w.()+\- ]", "_", unicodedata.normalize("NFC", stem)).strip(". ")[:200] or "image"
            )
            while not is_label_file(Path(f"{stem}.txt")):  # other programs would take it for a list
                stem = f"_{stem}"
            wanted = stem
            while fold(stem) in copies:
                copies[fold(wanted)] += 1
                stem = f"{wanted}-{copies[fold(wanted)]}"
            copies[fold(stem)] = 1
            files.append(Path(stem + suffix))
        yield Split(split, replace(data, names=stored, class_ids=class_ids, category_ids=category_ids), files)


def _losses(parts: list[Dataset], to: str) -> Iterator[str]:
    writer = WRITERS[to]
    difficult, crowds = (
        sum(int(getattr(part, flag).sum()) for part in parts) for flag in ("difficult", "crowd")
    )
    missing = sum(image.path is None for part in parts for image in part.images)
    turned = sum(problem.kind.endswith("EXIF") for problem in {p for part in parts for p in part.problems})
    if difficult and not writer.difficult:
        yield f"{to} has no mark for difficult boxes: {difficult:,} became ordinary ones."
    if crowds and not writer.crowd:
        yield f"{to} has no crowd boxes: {crowds:,} left out."
    if not writer.unlabelled and (unlabelled := sum(int(part.unlabelled.sum()) for part in parts)):
        yield (
            f"{to} has no mark for images without a label file: {unlabelled:,} became background. "
            "--unlabelled skip leaves them out."
        )
    if missing:
        yield f"Images not found, so not copied: {missing:,}." + f" {to} cannot hold their sizes." * (
            not writer.sizes
        )
    if turned and to == "darknet":
        yield f"Images that EXIF turns: {turned:,}. Save them upright, as their boxes are."
    used = {part.names[index] for part in parts for index in np.unique(part.class_ids)}
    named = [part for part in parts if not are_numbered(part.names)]
    if to == "voc" and any(list(part.names) != sorted(used) for part in named):
        yield "voc has no list of classes: their order, and any without boxes, are lost."
