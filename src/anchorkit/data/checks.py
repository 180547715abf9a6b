"""Everything that is wrong with a dataset, including what only a look at all of it can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from anchorkit.data.copies import copy_groups, shared_files
from anchorkit.data.dataset import Dataset, Source
from anchorkit.data.names import name_problems
from anchorkit.data.splits import disjoint_splits
from anchorkit.errors import AnchorkitError, Problem
from anchorkit.media.images import read_image
from anchorkit.progress import tracked


@dataclass(frozen=True)
class Checkup:
    """What `check_labels` found.

    Attributes:
        images: The number of images.
        boxes: The number of boxes, as the labels give them.
        classes: The number of boxes of each class, by name.
        problems: Every fault, with the errors first.
    """

    images: int
    boxes: int
    classes: dict[str, int]
    problems: tuple[Problem, ...]

    @property
    def errors(self) -> int:
        return sum(problem.count for problem in self.problems if problem.severity == "error")

    @property
    def warnings(self) -> int:
        return sum(problem.count for problem in self.problems) - self.errors

    @property
    def by_kind(self) -> dict[tuple[str, str], list[Problem]]:
        """The problems, grouped by severity and kind."""
        groups: dict[tuple[str, str], list[Problem]] = {}
        for problem in self.problems:
            groups.setdefault((problem.severity, problem.kind), []).append(problem)
        return groups


def check_source(source: Source, splits: Sequence[str]) -> Checkup:
    whole = source.read(splits)
    # Decoding finds every unreadable image again, and here that is an error.
    problems = [problem for problem in whole.problems if problem.kind != "unreadable images"]
    problems += _image_problems(whole)
    problems += name_problems(whole.names, source.path)
    if not any(image.labels for image in whole.images):
        problems.append(
            Problem("error", "no labels", "no image has labels", source.path, None, "Check the layout.")
        )
    apart = disjoint_splits(splits)
    parts = {split: source.read([split]) for split in apart} if len(apart) > 1 else {}
    problems += _split_problems(parts, whole, source)
    for part in parts.values() or [whole]:
        problems += _copy_problems(part)
    counts = np.bincount(whole.class_ids, minlength=len(whole.names)).tolist()
    ordered = sorted(problems, key=lambda problem: (problem.severity, problem.kind))
    return Checkup(len(whole), len(whole.xyxy), dict(zip(whole.names, counts, strict=True)), tuple(ordered))


def _image_problems(dataset: Dataset) -> Iterator[Problem]:
    known = {problem.file for problem in dataset.problems if problem.kind == "missing or unreadable images"}
    for image in tracked(dataset.images, "decoding images", slow=True):
        if image.labels and image.labels.is_file() and not image.labels.stat().st_size:
            remedy = "Check that its image shows no object."
            yield Problem(
                "warning", "empty label files (background)", "it is empty", image.labels, None, remedy
            )
        if image.path and image.path not in known:
            try:
                read_image(image.path)
            except AnchorkitError as error:
                yield Problem.from_error(error, "missing or unreadable images", image.path)


def _copy_problems(split: Dataset) -> Iterator[Problem]:
    for first, *copies in copy_groups(split.image_paths):
        for path in copies:
            yield Problem(
                "warning", "copies of an image", f"it is identical to {first}", path, None, "Keep one."
            )


def _split_problems(splits: dict[str, Dataset], whole: Dataset, source: Source) -> Iterator[Problem]:
    for (first, earlier), (second, later) in combinations(splits.items(), 2):
        for path in shared_files(earlier.image_paths, later.image_paths):
            message = f"it is in both {first} and {second}"
            remedy = "Keep it in one, or scores will flatter."
            yield Problem("warning", "images in two splits", message, path, None, remedy)
    labelled = {whole.names[index] for index in np.unique(whole.class_ids)}
    for split, dataset in splits.items():
        if not len(dataset):
            yield Problem(
                "warning", "empty splits", f"{split} has no images", source.path, None, "Check its path."
            )
            continue
        for name in sorted(labelled - {dataset.names[index] for index in np.unique(dataset.class_ids)}):
            message = f"{split} has no {name!r}"
            remedy = "Move some images of that class into the split."
            yield Problem("warning", "classes missing from a split", message, source.path, None, remedy)
