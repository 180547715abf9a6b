"""Which of a dataset's images a path, a file name or a stem in saved detections means."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from anchorkit.data import Dataset
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError
from anchorkit.media.headers import IMAGE_SUFFIXES

_MOST_PARTS = 5  # of a path, counted from its end, that can tell two images apart


class ImageIndex:
    """Finds the images of `truth` that the detections in `file` refer to."""

    def __init__(self, truth: Dataset, file: Path) -> None:
        self._truth = truth
        self._file = file
        self._found: dict[str, int | None] = {}
        self._claims: dict[int, str] = {}
        self._by_key: dict[tuple[bool, str], list[int]] = {}
        for index, image in enumerate(truth.images):
            for key in {*_keys(image.name), *_keys(str(image.path or image.name))}:
                self._by_key.setdefault(key, []).append(index)

    def candidates(self, written: str) -> list[int]:
        """Return the images that best match `written`: by folders first, then suffix and letter case."""
        return next((self._by_key[key] for key in _keys(written) if key in self._by_key), [])

    def find(self, written: str) -> int | None:
        """Return the index of the one image that `written` means, or None if there is none."""
        if written not in self._found:
            self._found[written] = self._claim(written)
        return self._found[written]

    def _claim(self, written: str) -> int | None:
        candidates = self.candidates(written)
        if len(candidates) > 1:
            raise AnchorkitError(
                f"several images could be {written!r}", "Give each its own name.", self._file
            )
        if not candidates:
            return None
        image = self._truth.images[candidates[0]]
        if len({split_in(written), split_in(str(image.path or image.name))} - {None}) > 1:
            return None  # It is another split's image of the same name.
        if (other := self._claims.setdefault(candidates[0], written)) != written:
            message = f"both {other!r} and {written!r} could be the image {image.name}"
            raise AnchorkitError(message, "Keep only this dataset's detections.", self._file)
        return candidates[0]


def stem_of(written: str) -> str:
    """Return the file name in a path from any system, without an image's suffix."""
    name = _parts(written)[-1]
    stem, dot, suffix = name.rpartition(".")
    return stem if (dot + suffix).lower() in IMAGE_SUFFIXES else name


def _parts(written: str) -> list[str]:
    parts = unicodedata.normalize("NFC", written).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")] or [""]


def split_in(written: str) -> str | None:
    """Return the split that one of the two folders above a file is named for."""
    return next(filter(None, map(standard_split, _parts(written)[-2:-4:-1])), None)


def _keys(written: str) -> Iterator[tuple[bool, str]]:
    """Yield the ends of a path, longest first, each as written and then as a lower-case stem."""
    *folders, name = _parts(written)[-_MOST_PARTS:]
    stem = stem_of(name)
    for start in range(len(folders) + 1):
        prefix = "".join(f"{folder}/" for folder in folders[start:])
        yield True, prefix + name
        yield True, prefix + stem
        yield False, (prefix + stem).lower()
