"""The steps of rewriting a dataset: choosing its splits, naming its files, and saying what is lost."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from anchorkit.data.dataset import Dataset
from anchorkit.data.dealing import deal
from anchorkit.data.folders import PICTURE_SUFFIXES, fold
from anchorkit.data.merging import Merged, merge
from anchorkit.data.names import are_numbered, to_stored
from anchorkit.data.options import ConvertOptions
from anchorkit.data.pairing import is_label_file
from anchorkit.data.reading import EmptySplitError, read_splits, settle_unlabelled
from anchorkit.data.renaming import with_common_classes
from anchorkit.data.splits import disjoint_splits, split_in, standard_split
from anchorkit.data.writers import WRITERS, Split, Writer
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike


def read_parts(path: PathLike, options: ConvertOptions, *, merging: bool) -> dict[str, Dataset]:
    """Read a dataset's splits by name. They are read as one if its images are to be dealt out anew."""
    source, picked = options.open(path, "all")

    def read(names: list[str]) -> Dataset:
        return read_splits(source, names, skip_bad=options.skip_bad)

    if options.deals:
        return {"train": read(picked)}
    if len(picked) < 2:
        return {picked[0] if picked else _named_split(source.path) if merging else "train": read(picked)}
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
    return parts


def _named_split(path: Path) -> str:
    """Return the split that an unsplit dataset's path names, such as `data/valid` or `instances_val.json`."""
    named = (
        standard_split(path.name)
        if path.is_dir()
        else split_in(path.name) or standard_split(path.parent.name)
    )
    if named not in ("val", "test"):
        return "train"
    notices.info(f"By its name, {path} is the split {named}.")
    return named


def combine(datasets: Sequence[dict[str, Dataset]], to: str, options: ConvertOptions) -> Merged:
    """Return the splits to write in the format `to`, from what `read_parts` gave for each dataset."""
    # Only VOC's lists can have any name, and only standard names mean the same in two datasets.
    if to != "voc" or len(datasets) > 1:
        datasets = [_standard_names(parts, to if len(datasets) == 1 else "a merge") for parts in datasets]
    every = [part for parts in datasets for part in parts.values()]
    renamed = iter(with_common_classes(every, options.rename, options.drop))
    datasets = [{name: next(renamed) for name in parts} for parts in datasets]
    parts, replaced = merge(datasets) if len(datasets) > 1 else (datasets[0], 0)
    parts = {name: _with_unlabelled(part, options.unlabelled, WRITERS[to]) for name, part in parts.items()}
    return Merged(deal(parts["train"], options) if options.deals else parts, replaced)


def _with_unlabelled(dataset: Dataset, choice: str | None, writer: Writer) -> Dataset:
    if choice is None and writer.unlabelled:
        return dataset
    settled = settle_unlabelled(dataset, choice)
    if choice is None:
        return settled
    # The images that are still without labels were declared background, so they count as labelled.
    return replace(settled, images=tuple(image._replace(labels=image.file) for image in settled.images))


def _standard_names(parts: dict[str, Dataset], to: str) -> dict[str, Dataset]:
    """Where there is no `train`, one split with an unusual name can take its place."""
    others = [name for name in parts if name not in ("train", "val", "test")]
    if len(others) > 1 or (others and "train" in parts):
        raise AnchorkitError(
            f"{to} has no place for the split {others[-1]!r}",
            "Take one split with --split, or deal all the images out anew with --val-share.",
        )
    return {"train" if name in others else name: part for name, part in parts.items()}


def prepare_splits(parts: dict[str, Dataset], writer: Writer) -> Iterator[Split]:
    """Clean the boxes, and name every image's file. The parts must have the same classes."""
    first = next(iter(parts.values()))
    category_ids = first.category_ids if len(set(first.category_ids)) == len(first.names) else ()
    copies: dict[str, int] = {}
    for split, part in parts.items():
        data = replace(part.cleaned(crowds=writer.crowd), names=to_stored(first.names))
        files = [free_name(PureWindowsPath(image.path or image.name), copies) for image in data.images]
        yield Split(split, replace(data, category_ids=category_ids), files)


def free_name(name: PureWindowsPath, copies: dict[str, int]) -> Path:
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
    if not writer.class_list and any(list(part.names) != sorted(used) for part in named):
        yield f"{to} has no list of classes: their order, and any without boxes, are lost."
