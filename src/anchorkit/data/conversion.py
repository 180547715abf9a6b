"""The steps of rewriting a dataset: choosing its splits, naming its files, and saying what is lost."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from anchorkit.data.copies import copy_groups
from anchorkit.data.dataset import Dataset
from anchorkit.data.folders import PICTURE_SUFFIXES, fold
from anchorkit.data.names import are_numbered, to_stored
from anchorkit.data.options import ConvertOptions
from anchorkit.data.pairing import is_label_file
from anchorkit.data.reading import EmptySplitError, read_splits, settle_unlabelled
from anchorkit.data.splits import disjoint_splits
from anchorkit.data.writers import WRITERS, Split, Writer
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import PathLike


def read_parts(path: PathLike, to: str, options: ConvertOptions) -> dict[str, Dataset]:
    """Read the splits to write, by name: the dataset's own, or new ones if shares are given."""
    source, picked = options.open(path, "all")

    def read(names: list[str]) -> Dataset:
        dataset = read_splits(source, names, skip_bad=options.skip_bad)
        return _with_unlabelled(dataset, options.unlabelled, WRITERS[to])

    if options.val_share or options.test_share:
        return _deal(read(picked), options.val_share, options.test_share, options.seed)
    if len(picked) < 2:
        return _standard_names({picked[0] if picked else "train": read(picked)}, to)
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
    return _standard_names(parts, to)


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
    others = [name for name in parts if to != "voc" and name not in ("train", "val", "test")]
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
    if groups := copy_groups(dataset.image_paths):
        dealt = _deal_groups(dataset, groups, {"val": val, "test": test}, seed)
    else:
        places = np.repeat(["train", "val", "test"], [len(dataset) - val - test, val, test])
        dealt = np.random.default_rng(seed).permutation(places)
    return {name: dataset.select_images(dealt == name) for name in ("train", "val", "test") if name in dealt}


def _deal_groups(
    dataset: Dataset, groups: list[list[Path]], wanted: dict[str, int], seed: int
) -> NDArray[np.str_]:
    """Name each image's split, keeping copies together and coming as near to `wanted` as they allow."""
    first_copy = {path: group[0] for group in groups for path in group}
    members: dict[Path | int, list[int]] = {}
    for number, image in enumerate(dataset.images):
        key = first_copy.get(image.path, image.path) if image.path else number
        members.setdefault(key, []).append(number)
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


def prepare_splits(parts: dict[str, Dataset], writer: Writer) -> Iterator[Split]:
    """Clean the boxes, number the classes alike in all splits, and name every image's file."""
    names = tuple(dict.fromkeys(name for part in parts.values() for name in part.names))
    numbers = {name: number for number, name in enumerate(names)}
    first = next(iter(parts.values()))
    category_ids = first.category_ids if len(set(first.category_ids)) == len(names) else ()
    stored = to_stored(first.names) if first.names == names else names
    copies: dict[str, int] = {}
    for split, part in parts.items():
        data = part.cleaned(crowds=writer.crowd)
        class_ids = np.array([numbers[name] for name in data.names], np.int64)[data.class_ids]
        files = [_free_name(PureWindowsPath(image.path or image.name), copies) for image in data.images]
        yield Split(split, replace(data, names=stored, class_ids=class_ids, category_ids=category_ids), files)


def _free_name(name: PureWindowsPath, copies: dict[str, int]) -> Path:
    """Return a safe file name whose stem is not yet among `copies`, which counts the uses of each stem."""
    has_suffix = name.suffix.lower() in PICTURE_SUFFIXES
    stem = unicodedata.normalize("NFC", name.stem if has_suffix else name.name)
    stem = re.sub(r"[^\w.()+\- ]", "_", stem).strip(". ")[:200] or "image"
    while not is_label_file(Path(f"{stem}.txt")):  # other programs would take it for a list
        stem = f"_{stem}"
    wanted = stem
    while fold(stem) in copies:
        copies[fold(wanted)] += 1
        stem = f"{wanted}-{copies[fold(wanted)]}"
    copies[fold(stem)] = 1
    return Path(stem + (name.suffix if has_suffix else ".jpg"))


def losses(parts: list[Dataset], to: str) -> Iterator[str]:
    """Yield a sentence for each thing in the data that the format `to` cannot hold."""
    writer = WRITERS[to]
    difficult = sum(int(part.difficult.sum()) for part in parts)
    crowds = sum(int(part.crowd.sum()) for part in parts)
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
        sizes = "" if writer.sizes else f" {to} cannot hold their sizes."
        yield f"Images not found, so not copied: {missing:,}.{sizes}"
    if turned and to == "darknet":
        yield f"Images that EXIF turns: {turned:,}. Save them upright, as their boxes are."
    used = {part.names[index] for part in parts for index in np.unique(part.class_ids)}
    named = [part for part in parts if not are_numbered(part.names)]
    if to == "voc" and any(list(part.names) != sorted(used) for part in named):
        yield "voc has no list of classes: their order, and any without boxes, are lost."
