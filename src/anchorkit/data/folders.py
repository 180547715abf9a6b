"""Finding a dataset's files, whatever their letter case and whichever machine wrote their paths."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError
from anchorkit.media.headers import IMAGE_SUFFIXES, UNREADABLE_SUFFIXES

MAX_FOLDER_DEPTH = 32
IMAGE_FOLDERS = ("images", "jpegimages", "imgs", "img", "image_2", "images-optional")
LABEL_FOLDERS = (
    *("annotations", "annotation", "labels", "xmls", "xml", "label_2"),
    *("labeltxt", "annfiles", "ground-truth", "groundtruths"),  # of DOTA and of mAP scripts
)
PICTURE_SUFFIXES = IMAGE_SUFFIXES | UNREADABLE_SUFFIXES


def fold(name: str) -> str:
    """Spell a name so that letter case, and macOS's way of storing accents, make no difference."""
    return unicodedata.normalize("NFC", name).lower()


def is_picture(name: str) -> bool:
    """Return whether a file has the name of a picture, readable or not. Hidden files are no pictures."""
    return name[name.rfind(".") :].lower() in PICTURE_SUFFIXES and not name.startswith(".")


class Folders:
    """Lists each folder once. Hidden entries and macOS's archive debris are passed over."""

    def __init__(self) -> None:
        self._listings: dict[Path, tuple[list[Path], list[Path]]] = {}
        self._by_name: dict[Path, dict[str, Path]] = {}
        self._by_stem: dict[Path, dict[str, list[Path]]] = {}

    def _listing(self, folder: Path) -> tuple[list[Path], list[Path]]:
        if folder not in self._listings:
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except (FileNotFoundError, NotADirectoryError, ValueError):
                entries = []
            except OSError as error:
                raise AnchorkitError(
                    f"cannot be listed: {error.strerror}", "Check the path.", folder
                ) from error
            files: list[Path] = []
            folders: list[Path] = []
            for entry in entries:
                if not entry.name.startswith((".", "__MACOSX")):
                    # A link may lead where we cannot look, which only os.path takes calmly.
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                    (folders if is_folder else files).append(folder / entry.name)
            self._listings[folder] = files, folders
        return self._listings[folder]

    def files(self, folder: Path, *suffixes: str) -> list[Path]:
        """Return a folder's own files, sorted. With lower-case `suffixes`, keep those that end in one."""
        files = self._listing(folder)[0]
        return [path for path in files if path.name.lower().endswith(suffixes)] if suffixes else files

    def subfolders(self, folder: Path) -> list[Path]:
        return self._listing(folder)[1]

    def walk(self, folder: Path, *suffixes: str) -> Iterator[Path]:
        """Yield the files that end in one of `suffixes`, at any depth."""
        for place in self.tree(folder):
            yield from self.files(place, *suffixes)

    def tree(self, folder: Path) -> Iterator[Path]:
        """Yield the folder and all below it. One that several links reach is visited once."""
        pending = [(folder, 0)]
        visited = set()
        while pending:
            current, depth = pending.pop()
            if depth > MAX_FOLDER_DEPTH:
                raise AnchorkitError(f"folders nest over {MAX_FOLDER_DEPTH} deep", "Flatten them.", folder)
            if (real := current.resolve()) not in visited:
                visited.add(real)
                yield current
                pending += [(child, depth + 1) for child in reversed(self.subfolders(current))]

    def child(self, folder: Path, *names: str) -> Path | None:
        """Return the first of `names` that the folder holds, spelt exactly or else as `fold` spells it."""
        if folder not in self._by_name:
            entries = [*self.files(folder), *self.subfolders(folder)]
            self._by_name[folder] = {fold(path.name): path for path in entries}
            self._by_name[folder].update({path.name: path for path in entries})
        known = self._by_name[folder]
        for name in names:
            if found := known.get(name) or known.get(fold(name)):
                return found
        return None

    def pictures_called(self, folder: Path, stem: str) -> list[Path]:
        """Return the folder's own pictures that have this stem, in any spelling."""
        if folder not in self._by_stem:
            self._by_stem[folder] = {}
            for path in self.files(folder, *PICTURE_SUFFIXES):
                self._by_stem[folder].setdefault(fold(path.stem), []).append(path)
        return self._by_stem[folder].get(fold(stem), [])

    def has_picture(self, file: Path) -> bool:
        """Return whether a picture has this file's stem, beside it or in the matching image folder."""
        homes = file.parent, self.mirror(file.parent, LABEL_FOLDERS, IMAGE_FOLDERS)
        return any(self.pictures_called(home, file.stem) for home in homes)

    def descend(self, folder: Path, parts: Iterable[str]) -> Path | None:
        """Return the path below `folder`, if it exists in any letter case."""
        for part in parts:
            found = folder / part if part[:1] in ("", ".") else self.child(folder, part)
            if found is None:
                return None
            folder = found
        return folder if os.path.exists(folder) else None  # noqa: PTH110 - Path.exists raises for odd names

    def mirror(self, folder: Path, old: Sequence[str], new: Sequence[str]) -> Path:
        """Return `folder` with its last `old` part swapped for a `new` one, if there is such a folder."""
        parts = folder.parts
        for index in reversed(range(len(parts))):
            if parts[index].lower() in old:
                twin = self.child(Path(*parts[:index]), *new)
                return (twin and self.descend(twin, parts[index + 1 :])) or folder
        return folder

    def split_folders(self, folder: Path) -> dict[str, list[Path]]:
        """Return the subfolders that are named like splits, by the split's standard name."""
        found: dict[str, list[Path]] = {}
        for path in self.subfolders(folder):
            if name := standard_split(path.name):
                found.setdefault(name, []).append(path)
        return found

    def by_split[T](self, folder: Path, find: Callable[[Path], Iterable[T]]) -> dict[str, list[T]]:
        """Return what `find` gives in each split's folders, for the splits where it gives anything.

        Beside a folder with a split's usual name, one like `eval` may be a split too.
        """
        places = self.split_folders(folder)
        for path in self.subfolders(folder) if places else ():
            if not standard_split(path.name) and path.name.lower() not in (*IMAGE_FOLDERS, *LABEL_FOLDERS):
                places.setdefault(path.name.lower(), []).append(path)
        found = {split: [one for path in paths for one in find(path)] for split, paths in places.items()}
        return {split: items for split, items in found.items() if items}

    def split_lists(self, folder: Path) -> dict[str, Path]:
        """Find text files named like splits, by standard name. The labels of `train.jpg` are no list."""
        return {
            split: file
            for file in self.files(folder, ".txt")
            if (split := standard_split(file.stem)) and not self.has_picture(file)
        }

    def locate(self, written: str, bases: Iterable[Path]) -> tuple[Path, bool] | None:
        """Find a path written in a file, and say whether it had to be found elsewhere.

        A path from another machine is found by its longest tail below one of `bases`. A tail never
        loses the name of a split, so that one split's files cannot stand in for another's.
        """
        bases = list(bases)
        plain = written.replace("\\", "/")
        for base in bases:
            if os.path.exists(base / plain):  # noqa: PTH110
                return base / plain, False
        pure = PureWindowsPath(written)
        parts = pure.parts[1:] if pure.anchor else pure.parts
        for start in range(max(0, len(parts) - MAX_FOLDER_DEPTH), len(parts)):
            lost = standard_split(parts[start - 1]) if start else None
            for base in bases:
                if (not lost or lost == standard_split(base.name)) and (
                    found := self.descend(base, parts[start:])
                ):
                    return found, True
            if lost and not any(map(standard_split, parts[start:])):
                break
        return None
