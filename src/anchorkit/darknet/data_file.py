"""A `.data` file and its image lists, as Darknet's commands use them: paths are from the working folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from anchorkit.data import Dataset, ImageEntry
from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Source
from anchorkit.data.folders import Folders
from anchorkit.data.formats.yolo import YoloSource
from anchorkit.data.formats.yolo_description import read_settings
from anchorkit.data.names import numbered_names, read_names
from anchorkit.data.reading import read_splits, tell_warnings
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.geometry import Size


@dataclass
class ImageList(Source):
    """A dataset source whose images keep the list's order. With a `nominal` size, no image is opened."""

    path: Path
    names: tuple[str, ...] | None = None
    nominal: Size | None = None
    splits: Sequence[str] = ()

    def __post_init__(self) -> None:
        lists = {"": [self.path]}
        self._source = YoloSource(self.path, self.names, lists, None, Path(), Folders(), beside_first=True)

    def entries(self) -> list[ImageEntry]:
        entries = list(self._source.in_list(self.path, collector := Collector()))
        tell_warnings(collector.problems)
        return entries

    def read(self, splits: Sequence[str] = ()) -> Dataset:
        collector = Collector(self.nominal)
        return self._source.collect(list(self._source.in_list(self.path, collector)), collector)

    def dataset(self, *, skip_bad: bool) -> Dataset:
        """Read the dataset, raise or skip its errors, and log its warnings."""
        return read_splits(self, [], skip_bad=skip_bad)

    def with_boxes(self, dataset: Dataset) -> Dataset:
        """Clean this list's dataset, and refuse it if it has no boxes."""
        cleaned = dataset.cleaned()
        if not len(cleaned.xyxy):
            raise AnchorkitError("the listed images have no boxes", "Check the label files.", self.path)
        return cleaned


class DataFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = read_settings(path)
        if not self.settings or {"width", "filters"} <= self.settings.keys():
            raise AnchorkitError("this is not a .data file", "Give the .data file first, then the cfg.", path)

    def text(self, key: str, default: str) -> str:
        return self.settings.get(key, (default, 0))[0] or default

    def error(self, key: str, problem: str, remedy: str) -> AnchorkitError:
        value, line = self.settings[key]
        return AnchorkitError(f"{key} = {excerpt(value, 200)} {problem}", remedy, self.path, line)

    def count(self, key: str, default: int) -> int:
        text = self.text(key, str(default))
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise self.error(key, "is not a count", "Give a whole number over 0.")
        return int(text)

    def folder(self, key: str) -> Path:
        """Return an output folder. By default it is named like the key."""
        return Path(self.text(key, key).replace("\\", "/"))

    def file(self, key: str) -> Path:
        """Find an input file from the working folder, or else near the `.data` file."""
        if not self.text(key, ""):
            raise AnchorkitError(f"this has no `{key}`", f"Add a line `{key} = FILE`.", self.path)
        found = Folders().locate(self.text(key, ""), [Path(), self.path.parent, self.path.parent / ".."])
        if found is None:
            raise self.error(key, "is not found", "Give its path from the working folder.")
        if found[1]:
            notices.warning(f"{self.path}: {key} is not at its written path. Using {found[0]}.")
        return found[0]

    def names(self, classes: int) -> tuple[str, ...]:
        """Return the class names, which must fit a network with this many classes."""
        names = read_names(self.file("names"), literal=True) if self.text("names", "") else None
        stated = self.count("classes", classes)
        if (count := len(names) if names else stated) != classes:
            raise AnchorkitError(
                f"this has {count} classes, and the cfg has {classes}", "Make them agree.", self.path
            )
        if stated != classes:
            notices.warning(f"{self.path} says classes = {stated}, but its names and the cfg have {classes}.")
        return names or numbered_names(classes)
