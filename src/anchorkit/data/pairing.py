"""Matching label files with images that lie in another folder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from anchorkit.data.folders import Folders
from anchorkit.data.names import NAMES_FILES
from anchorkit.data.splits import standard_split
from anchorkit.media.headers import IMAGE_SUFFIXES, is_image

# Files by key: the path below their folder, without the suffix.
Index = dict[str, Path]
_SUFFIXES = tuple(sorted(IMAGE_SUFFIXES))


def index(folder: Path, suffixes: Iterable[str], folders: Folders) -> Index:
    skip = len(folder.parts)
    return {"/".join([*path.parts[skip:-1], path.stem]): path for path in folders.walk(folder, *suffixes)}


def is_label_file(path: Path) -> bool:
    """Among text files, not a list of names or of images, or a readme."""
    name = path.name.lower()
    other = name in NAMES_FILES or name.startswith(("readme", "license")) or standard_split(path.stem)
    return not (other and name.endswith(".txt"))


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


class ImageFinder:
    """Finds the images that a label file names, in the first of `homes` that has them."""

    def __init__(self, homes: Sequence[Path], folders: Folders) -> None:
        self._homes, self._folders = homes, folders
        self._taken: dict[Path, str] = {}

    def find(self, written: str) -> Path | None:
        """One file never serves two names, as `day/1.jpg` and `night/1.jpg`."""
        if "/" in written or "\\" in written:
            found, _ = self._folders.locate(written, self._homes) or (None, False)
        else:
            whole = written.lower().endswith(_SUFFIXES)
            names = [written] if whole else [written + suffix for suffix in _SUFFIXES]
            found = next(filter(None, (self._folders.child(home, *names) for home in self._homes)), None)
        found = found if found and is_image(found) else None
        return found if found and self._taken.setdefault(found, written) == written else None
