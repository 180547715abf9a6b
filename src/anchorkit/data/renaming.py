"""Renaming, joining and dropping classes, and giving several datasets one list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from anchorkit.data.collector import repeated_rows
from anchorkit.data.dataset import Dataset
from anchorkit.data.names import are_numbered, class_numbers, numbered_names, numbers_of, tidy_name
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.geometry import Ints

Renaming = Mapping[str | int, str] | Sequence[str]


def with_common_classes(
    datasets: Sequence[Dataset], rename: Renaming = (), drop: Sequence[str | int] = ()
) -> list[Dataset]:
    """Return the datasets with one list of classes.

    Args:
        datasets: Splits, of one dataset or of several.
        rename: The new name for each old one, or texts like `old=new`. Classes of one name become one.
        drop: The classes whose boxes are left out, by their old names.
    """
    old_names = _union([dataset.names for dataset in datasets])
    new_names: list[str | None] = list(old_names)
    for number in class_numbers(old_names, drop):
        new_names[number] = None
    for number, name in _new_names(rename, old_names).items():
        if new_names[number] is None:
            raise AnchorkitError(f"{old_names[number]!r} is both renamed and dropped", "Choose one.")
        new_names[number] = name
    unused = _unused_positions(datasets, old_names, new_names)
    new_names = [None if old in unused else new for old, new in zip(old_names, new_names, strict=True)]
    names = tuple(dict.fromkeys(filter(None, new_names)))
    if old_names and not names:
        raise AnchorkitError("every class is dropped", "Keep at least one.")
    places = {name: number for number, name in enumerate(names)}
    new_ids = np.array([places[name] if name else -1 for name in new_names], np.int64)
    if are_numbered(old_names) and not rename:
        if names != numbered_names(len(names)):
            notices.warning(
                f"The classes that remain are numbered from 0 again. They were {', '.join(names[:10])}."
            )
        names = numbered_names(len(names))
    changed = [_renumbered(one, new_ids[numbers_of(one.names, old_names)], names) for one in datasets]
    if dropped := sum(len(old.xyxy) - len(new.xyxy) for old, new in zip(datasets, changed, strict=True)):
        notices.info(f"Dropped {counted(dropped, 'box')}.")
    return changed


def _union(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return all the names in order. A later list's other spelling of an earlier name is that name."""
    if all(map(are_numbered, lists)):
        return numbered_names(max(map(len, lists)))
    union: list[str] = []
    for names in dict.fromkeys(lists):
        own = set(names)
        for name, number in zip(names, numbers_of(names, union), strict=True):
            if number < 0 or (union[number] != name and union[number] in own):
                union.append(name)
            elif union[number] != name:
                notices.info(f"Took {name!r} for {union[number]!r}.")
    return tuple(dict.fromkeys(union))


def _unused_positions(
    datasets: Sequence[Dataset], old_names: Sequence[str], new_names: list[str | None]
) -> set[str]:
    """Return the classes without names or boxes, where others have names. One with boxes is an error."""
    if are_numbered(old_names):
        return set()
    unchanged = {old for old, new in zip(old_names, new_names, strict=True) if old == new}
    for dataset in datasets:
        used = {dataset.names[class_id] for class_id in np.unique(dataset.class_ids)}
        if are_numbered(dataset.names) and used & unchanged:
            raise AnchorkitError(
                "these classes have no names, so they cannot be matched with the other data's",
                f"List them in a classes.txt, or name each, as in --rename {min(used & unchanged)}=cat.",
                dataset.source.path if dataset.source else None,
            )
    named = [one.names for one in datasets if not are_numbered(one.names)]
    return unchanged.difference(*named).intersection(numbered_names(len(old_names)))


def _new_names(rename: Renaming, names: Sequence[str]) -> dict[int, str]:
    """Return the new name of each class that gets one, by its number."""
    pairs = rename.items() if isinstance(rename, Mapping) else [_pair(text, names) for text in rename]
    given: dict[int, str] = {}
    for old, written in pairs:
        if not (new := tidy_name(str(written))):
            raise AnchorkitError(f"{old!r} has no new name", "Give one, or use --drop.")
        for number in class_numbers(names, [old]):
            if given.setdefault(number, new) != new:
                raise AnchorkitError(f"{names[number]!r} has two new names", "Give it one.")
    return given


def _pair(text: str, names: Sequence[str]) -> tuple[str, str]:
    """Split `old=new`. If there are several signs, the one after a class's name counts."""
    signs = [place for place, character in enumerate(text) if character == "="]
    if not signs:
        raise AnchorkitError(f"cannot rename by {text!r}", "Write --rename OLD=NEW.")
    place = next((place for place in signs if tidy_name(text[:place]) in names), None)
    if place is None:
        place = signs[0]
    if "=" in text[place:].partition(",")[2]:
        raise AnchorkitError(f"{text!r} holds several renamings", "Give --rename once for each.")
    return text[:place], text[place + 1 :]


def _renumbered(dataset: Dataset, new_ids: Ints, names: tuple[str, ...]) -> Dataset:
    """`new_ids` has each class's new number, or −1. COCO's ids are kept if no class has moved."""
    unmoved = np.array_equal(new_ids, np.arange(len(names)))
    class_ids = new_ids[dataset.class_ids]
    repeated = repeated_rows([*dataset.xyxy.T, class_ids, dataset.image_ids])
    return replace(
        dataset,
        names=names,
        class_ids=class_ids,
        category_ids=dataset.category_ids if unmoved else (),
        redundant=dataset.redundant | repeated,
    ).select_boxes(class_ids >= 0)
