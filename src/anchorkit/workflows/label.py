"""Labelling new images with a model, for a person to correct."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from anchorkit.backends.runtimes import MANY_IMAGES
from anchorkit.claims import job
from anchorkit.data import Dataset
from anchorkit.data.conversion import free_name
from anchorkit.data.copies import shared_files
from anchorkit.data.labelled import has_labels, labelled_among
from anchorkit.data.names import to_stored
from anchorkit.data.options import SourceOptions
from anchorkit.data.same_images import held_by
from anchorkit.data.writers import WRITERS, Split, choose_writer
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import PathLike, claim_empty_folder, staged_folder, write_file
from anchorkit.inference.detector import Detector
from anchorkit.inference.labelling import Labelled, as_dataset, label_images, label_video
from anchorkit.inference.measuring_options import LabelOptions
from anchorkit.inference.sources import list_sources
from anchorkit.media.addresses import is_live
from anchorkit.models import ModelLike
from anchorkit.options import documents, listed
from anchorkit.progress import Listener, reported_to

_NOTE = "MODEL-LABELLED.md"


@dataclass(frozen=True)
class Labelling:
    """What `label` wrote.

    Attributes:
        files: The file names of the images.
        boxes: The number of boxes in all of them.
        skipped: The number of images and frames that have labels already.
        dropped_frames: The number of frames that were nearly the same as the last one kept.
        failed: The number of images and videos that could not be read, or not wholly.
    """

    files: tuple[str, ...]
    boxes: int
    skipped: int
    dropped_frames: int
    failed: int


@job()
@documents(LabelOptions)
def label(
    model: ModelLike,
    images: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    to: str = "yolo",
    progress: Listener | None = None,
    **options: Any,
) -> Labelling:
    """Write a model's detections as a dataset, with copies of the images, for a person to correct.

    Images that have labels already are skipped, and nothing among `images` is changed. `convert` merges the
    corrected dataset with the earlier one.

    Args:
        model: A name, a run folder, a cfg, an export or a `Model`.
        images: A folder, an image or a video file, or a list of them.
        out: A new or empty folder.
        to: The format to write: any of `convert`'s.
        progress: A function that is told the share that is done, of the images and then of each video.
        **options: The fields of `LabelOptions`, which are named like the command's options.

    Returns:
        The names of the `files`, and the numbers of `boxes` and of images `skipped`.

    Example:
        >>> import shutil
        >>> photos = shutil.copytree("runs/demo/data/images/val", "photos")
        >>> done = anchorkit.label("runs/demo/run", photos, "to-correct", to="cvat")
        >>> done.skipped
        0
    """
    writer = WRITERS[choose_writer(to)]
    chosen = LabelOptions.parse(**options)
    sources = list(map(os.fspath, listed(images)))
    _check_sources(sources, folder := Path(out))
    claim_empty_folder(folder)
    items, unreadable = list_sources(sources)
    videos = [Path(item.source) for item in items if item.is_video]
    pictures = [Path(item.source) for item in items if not item.is_video]
    others = [_labelled_images(path, not chosen.redo_empty) for path in chosen.labelled]
    own = labelled_among(pictures, list(map(Path, sources)), empty=not chosen.redo_empty)
    taken = _taken(pictures, own, others)
    fresh = [path for path in pictures if path not in taken]
    if not fresh and not videos:
        raise _nothing_to_label(len(taken))
    fresh = fresh if videos else _sample(fresh, chosen.limit)
    detector = Detector(model, images=MANY_IMAGES if videos else len(fresh), **chosen.for_detector())
    notices.info(f"Labelling at {detector}.")
    with staged_folder(folder) as staging, TemporaryDirectory(dir=staging) as scratch, reported_to(progress):
        outcomes: list[Labelled | AnchorkitError | None] = list(label_images(detector, fresh))
        for number, video in enumerate(videos):
            (frames := Path(scratch, str(number))).mkdir()
            outcomes += label_video(detector, video, frames, every=chosen.every, all_frames=chosen.all_frames)
        labelled, failed = _sorted_out(outcomes)
        if videos:
            taken |= _taken([one.path for one in labelled if one.path.is_relative_to(scratch)], own, others)
        if not (labelled := [one for one in labelled if one.path not in taken]):
            raise _nothing_to_label(len(taken))
        if others and taken == own:
            notices.warning("--labelled has none of these images.")
        split = _as_split(_sample(labelled, chosen.limit), detector)
        writer.write([split], staging)
        write_file(staging / _NOTE, _note(split, chosen.threshold))
    return Labelling(
        files=tuple(file.name for file in split.files),
        boxes=len(split.data.xyxy),
        skipped=len(taken),
        dropped_frames=sum(outcome is None for outcome in outcomes),
        failed=failed + unreadable,
    )


def _nothing_to_label(count: int) -> AnchorkitError:
    return AnchorkitError(
        f"there is nothing to label: labels exist for {counted(count, 'image')}",
        "If those without a box are not labelled yet, pass --redo-empty.",
    )


def _check_sources(sources: Sequence[str], out: Path) -> None:
    if not sources:
        raise AnchorkitError("no images are given", "Give a folder, an image or a video.")
    for source in sources:
        if is_live(source):
            raise AnchorkitError("a camera or a stream cannot be labelled", "Record a video file first.")
        if out.resolve().is_relative_to(Path(source).resolve()):
            remedy = "Give --out a folder outside it, so that the model's labels stay apart from yours."
            raise AnchorkitError(f"the output would lie inside {source}", remedy, out)


def _labelled_images(path: PathLike, empty: bool) -> Dataset:
    source, splits = SourceOptions().open(path, "all")
    dataset = replace(source.read(splits), source=source)
    return dataset.select_images(has_labels(dataset, empty=empty))


def _taken(paths: Sequence[Path], labelled: set[Path], others: Sequence[Dataset]) -> set[Path]:
    """Return the files that are `labelled`, are copies of those, or are among the other datasets' images."""
    fresh = [path for path in paths if path not in labelled]
    return labelled.union(shared_files(labelled, fresh), *(held_by(other, fresh) for other in others))


def _sorted_out(outcomes: Sequence[Labelled | AnchorkitError | None]) -> tuple[list[Labelled], int]:
    """Return the labelled images, and the number of errors, each of which is reported."""
    labelled = [one for one in outcomes if isinstance(one, Labelled)]
    errors = [one for one in outcomes if isinstance(one, AnchorkitError)]
    if not labelled:
        raise errors[0]
    for error in errors:
        notices.warning(f"error: {error}")
    return labelled, len(errors)


def _sample[T](items: list[T], limit: int | None) -> list[T]:
    """Draw at most `limit` of the items, in their order. The same items always give the same draw."""
    return [items[number] for number in sorted(np.random.default_rng(0).permutation(len(items))[:limit])]


def _as_split(labelled: Sequence[Labelled], detector: Detector) -> Split:
    """Files that share a name are numbered in the order given."""
    copies: dict[str, int] = {}
    files = [free_name(PureWindowsPath(image.path), copies) for image in labelled]
    stored = to_stored(detector.names)
    names = list(dict.fromkeys(stored[number] for number in np.flatnonzero(detector.wanted)))
    places = {name: number for number, name in enumerate(names)}
    class_ids = np.array([places.get(name, -1) for name in stored])
    dataset, found = as_dataset(labelled, names, class_ids)
    model = "".join(letter if letter.isprintable() and letter != "`" else "_" for letter in detector.name)
    return Split("train", dataset, files, model, found.scores)


def _note(split: Split, threshold: float) -> str:
    return (
        "# Model-labelled\n\n"
        f"These boxes are the detections of `{split.model}` that score over {threshold}. "
        "Correct them before training on them.\n"
    )
