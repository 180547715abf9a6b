"""Matching label files with images that lie in another folder."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from anchorkit.data.folders import Folders
from anchorkit.data.splits import standard_split

# Files by key: the path below their folder, without the suffix.
Index = dict[str, Path]


def index(folder: Path, suffixes: Iterable[str], folders: Folders) -> Index:
    skip = len(folder.parts)
    return {"/".join([*path.parts[skip:-1], path.stem]): path for path in folders.walk(folder, *suffixes)}


def rekey(labels: Index, images: Index) -> Index:
    """`labels`, each under its image's key.

    That is the same key, or else the same in another letter case, or else the same file name if only one
    label and one image have it.
    """
    for simplify in (str.lower, lambda key: key.rpartition("/")[2].lower()):
        loose = {key: simplify(key) for key in labels if key not in images}
        if not loose:
            break
        spare = {key: simplify(key) for key in images if key not in labels}
        label_counts, image_counts = Counter(loose.values()), Counter(spare.values())
        unique = {
            simple: key for key, simple in spare.items() if label_counts[simple] == image_counts[simple] == 1
        }
        labels = {unique.get(loose.get(key, ""), key): path for key, path in labels.items()}
    return labels


def images_for(labels: Path, images: Path, folders: Folders) -> Path:
    """`images`, or its subfolder for the split that the folder `labels` holds."""
    split = standard_split(labels.name) or standard_split(labels.parent.name) or ""
    return folders.split_folders(images).get(split, [images])[0]
