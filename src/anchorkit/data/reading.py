"""Reading a dataset's splits, and deciding what its problems mean for the job in hand."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchorkit.data.copies import shared_files
from anchorkit.data.dataset import Dataset, ImageEntry, Source
from anchorkit.data.names import name_problems
from anchorkit.errors import AnchorkitError, Problem, choose, counted, muted, notices
from anchorkit.files import PathLike
from anchorkit.process import decoding_threads, ordered_map

DataLike = Dataset | PathLike

UNLABELLED_CHOICES = ("skip", "background")

_ERRORS_SHOWN = 3


class EmptySplitError(AnchorkitError):
    """A split has no images, or no labels."""


def read_splits(source: Source, splits: Sequence[str], *, skip_bad: bool) -> Dataset:
    name = splits[0] if len(splits) == 1 else "all" if len(splits) == len(source.splits) else "trainval"
    dataset = replace(source.read(splits), split=name, source=source)
    for problem in name_problems(dataset.names, source.path):
        if problem.severity == "error":
            raise AnchorkitError(problem.message, problem.remedy, problem.file)
        dataset = replace(dataset, problems=(*dataset.problems, problem))
    if not len(dataset):
        raise EmptySplitError(
            f"split {dataset.split!r} has no images", "Check its folder or list.", source.path
        )
    if not any(image.labels or not image.path for image in dataset.images):
        raise EmptySplitError(
            f"none of the {len(dataset):,} images has labels, in split {dataset.split!r}",
            "Give each image a label file of the same name, beside it or in a labels folder.",
            source.path,
        )
    tell_warnings(dataset.problems)
    errors = [problem for problem in dataset.problems if problem.severity == "error"]
    return _settle(dataset, errors, skip_bad)


def require_images(dataset: Dataset, *, skip_bad: bool) -> Dataset:
    """Decode every image, and return the dataset. A missing or damaged one is an error."""
    from anchorkit.media.reduced import decoding_error

    def problem_of(image: ImageEntry) -> Problem | None:
        missing = AnchorkitError(f"image {image.name} is missing", "Restore it, or give --images.")
        error = decoding_error(image.path) if image.path else missing
        return Problem.from_error(error, "missing or unreadable images", image.file) if error else None

    problems = list(ordered_map(problem_of, dataset.images, decoding_threads()))
    faulty = dataset.faulty | np.array([problem is not None for problem in problems], bool)
    errors = list(filter(None, problems))
    return _settle(replace(dataset, faulty=faulty, problems=(*dataset.problems, *errors)), errors, skip_bad)


def is_unfinished(dataset: Dataset) -> bool:
    """Return whether over a fifth of the images have no label file."""
    return 5 * int(dataset.unlabelled.sum()) > len(dataset)


def settle_unlabelled(dataset: Dataset, choice: str | None) -> Dataset:
    """Decide what the images without a label file are.

    Args:
        dataset: One split.
        choice: `skip` leaves those images out, and `background` keeps them as images of no object. With
            None they are background if they are at most a fifth of the split. More than that suggests
            unfinished labelling, which would teach a model to miss objects, so an error asks for a choice.
    """
    unlabelled = dataset.unlabelled
    count = int(unlabelled.sum())
    if choice is None and is_unfinished(dataset):
        example = dataset.images[unlabelled.argmax()].name
        raise AnchorkitError(
            f"{count:,} of the {len(dataset):,} images have no label file, such as {example}",
            "If they are not labelled yet, pass --unlabelled skip. "
            "If they show no object, pass --unlabelled background.",
            dataset.source.path if dataset.source else None,
        )
    if choice is None or choose(choice, UNLABELLED_CHOICES, "use for unlabelled images") == "background":
        return dataset
    if not count:
        return dataset
    notices.warning(f"Left out {counted(count, 'image')} without a label file.")
    return dataset.select_images(~unlabelled)


def warn_of_leak(dataset: Dataset) -> None:
    """Warn if a held-out split has images that are byte-identical to some in its source's training split.

    Args:
        dataset: The split that is about to be scored.
    """
    source = dataset.source
    training = next((name for name in ("train", "trainval") if source and name in source.splits), None)
    if source is None or training is None or dataset.split in ("train", "trainval", "all"):
        return
    try:
        with muted():  # The training split's faults do not matter here.
            trained = source.image_paths([training])
    except AnchorkitError:
        return
    if shared := shared_files(trained, dataset.image_paths):
        notices.warning(
            f"Leak: {len(shared):,} of the {len(dataset):,} images in {dataset.split!r} are also in "
            f"{training!r}, such as {shared[0].name}. A model trained on that split scores too well here."
        )


def _settle(dataset: Dataset, errors: Sequence[Problem], skip_bad: bool) -> Dataset:
    if not errors:
        return dataset
    first = errors[0]
    bad = int(dataset.faulty.sum())
    if skip_bad and bad < len(dataset):
        notices.warning(f"Left out {bad:,} of {len(dataset):,} images, for errors. The first: {first}")
        return dataset.select_images(~dataset.faulty)
    lines = [first.remedy, *map(str, errors[1:_ERRORS_SHOWN])]
    if len(errors) > _ERRORS_SHOWN:
        lines.append(f"… and {len(errors) - _ERRORS_SHOWN:,} more errors.")
    if bad < len(dataset):
        lines.append(f"To go on without the {bad:,} affected of {len(dataset):,} images, pass --skip-bad.")
    raise AnchorkitError(first.message, "\n".join(lines), first.file, first.line)


def tell_warnings(problems: Sequence[Problem]) -> None:
    warnings = [problem for problem in problems if problem.severity == "warning"]
    counts = Counter[str]()
    for problem in warnings:
        counts[problem.kind] += problem.count
    examples = {problem.kind: problem for problem in reversed(warnings)}
    rows = (f"  {kind}: {count:,}, such as {examples[kind]}" for kind, count in counts.items())
    if warnings:
        notices.warning("\n".join(["Warnings in the labels:", *rows]))
