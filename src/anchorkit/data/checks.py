"""Everything that is wrong with a dataset, including what only a look at all of it can show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import cast

import numpy as np

from anchorkit.data.copies import copy_groups, shared_files
from anchorkit.data.dataset import Dataset, Source
from anchorkit.data.names import name_problems
from anchorkit.data.near_duplicates import near_duplicate_groups, read_fingerprints
from anchorkit.data.splits import disjoint_splits
from anchorkit.errors import AnchorkitError, Problem
from anchorkit.geometry import Floats
from anchorkit.media.likeness import NEAR_DUPLICATE

_UNREADABLE = "missing or unreadable images"
_IN_TWO_SPLITS = "images in two splits"


@dataclass(frozen=True)
class Checkup:
    """What a look at the labels and images finds.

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


def check_source(source: Source, splits: Sequence[str]) -> tuple[Checkup, Dataset]:
    """Return the problems, and the dataset without the images that have errors or cannot be decoded."""
    whole = source.read(splits)
    known = {problem.file for problem in whole.problems if problem.kind == _UNREADABLE}
    paths = [path for path in dict.fromkeys(whole.image_paths) if path not in known]
    fingerprints = dict(zip(paths, list(read_fingerprints(paths, "decoding images")), strict=True))
    damaged = {path: one for path, one in fingerprints.items() if isinstance(one, AnchorkitError)}
    # Decoding finds every unreadable image again, and here that is an error.
    problems = [problem for problem in whole.problems if problem.kind != "unreadable images"]
    problems += [Problem.from_error(error, _UNREADABLE, path) for path, error in damaged.items()]
    problems += _empty_label_files(whole)
    problems += name_problems(whole.names, source.path)
    if not any(image.labels for image in whole.images):
        problems.append(
            Problem("error", "no labels", "no image has labels", source.path, None, "Check the layout.")
        )
    apart = disjoint_splits(splits)
    parts = {split: source.read([split]) for split in apart} if len(apart) > 1 else {}
    problems += _split_problems(parts, whole, source)
    if parts:
        copies = {problem.file for problem in problems if problem.kind == _IN_TWO_SPLITS}
        problems += _near_duplicates(parts, fingerprints, copies)
    for part in parts.values() or [whole]:
        problems += _copy_problems(part)
    counts = np.bincount(whole.class_ids, minlength=len(whole.names)).tolist()
    ordered = sorted(problems, key=lambda problem: (problem.severity, problem.kind))
    classes = dict(zip(whole.names, counts, strict=True))
    decoded = np.array([one.path in fingerprints and one.path not in damaged for one in whole.images], bool)
    checkup = Checkup(len(whole), len(whole.xyxy), classes, tuple(ordered))
    return checkup, whole.select_images(decoded & ~whole.faulty)


def _empty_label_files(dataset: Dataset) -> Iterator[Problem]:
    for image in dataset.images:
        if image.labels and image.labels.is_file() and not image.labels.stat().st_size:
            remedy = "Check that its image shows no object."
            yield Problem(
                "warning", "empty label files (background)", "it is empty", image.labels, None, remedy
            )


def _near_duplicates(
    splits: dict[str, Dataset], fingerprints: dict[Path, Floats | AnchorkitError], reported: set[Path]
) -> Iterator[Problem]:
    """Report each image that is like one in an earlier split, unless it is `reported` as a copy."""
    groups = dict(zip(fingerprints, near_duplicate_groups(list(fingerprints.values())).tolist(), strict=True))
    firsts: dict[int, tuple[str, Path]] = {}
    for split in sorted(splits, key=lambda name: not name.startswith("train")):
        for path in filter(groups.__contains__, splits[split].image_paths):
            home, first = firsts.setdefault(groups[path], (split, path))
            if home != split and path not in reported:
                alike = (
                    np.dot(cast(Floats, fingerprints[path]), cast(Floats, fingerprints[first]))
                    >= NEAR_DUPLICATE
                )
                link = "looks like" if alike else "a chain of near-duplicates joins it to"
                message = f"it is in {split}, and {link} {first} in {home}"
                remedy = "Keep them in one split, or scores may flatter. `convert --val-share` does that."
                yield Problem(
                    "warning", "near-duplicates in two splits", message, path, None, remedy, image=first
                )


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
            yield Problem("warning", _IN_TWO_SPLITS, message, path, None, remedy)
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
