"""YOLO text: a label file an image, beside it or in a `labels` folder that mirrors `images`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from anchorkit.data import pairing
from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import IMAGE_FOLDERS, PICTURE_SUFFIXES, Folders, is_picture
from anchorkit.data.formats.yolo_description import (
    Description,
    find_data_yaml,
    read_darknet_data,
    read_data_yaml,
    read_yaml_classes,
)
from anchorkit.data.formats.yolo_layout import BOXES, Layout, find_layout, outline_layout
from anchorkit.data.formats.yolo_rows import BATCH, read_rows, sample_long_rows
from anchorkit.data.names import MAX_CLASSES, NAMES_FILES, find_names, numbered_names, read_names
from anchorkit.data.pairing import AMBIGUOUS, Pictures, images_for, is_label_file
from anchorkit.data.splits import UNSPLIT, split_name, standard_split
from anchorkit.errors import AnchorkitError, Problem, excerpt, notices
from anchorkit.files import numbered_lines, read_text
from anchorkit.progress import tracked

_LABEL_FOLDERS = ("labels", "annotations", "annotation")
_IMAGE_FOLDER = re.compile(r"(?i)^(.*[/\\]|)(?:jpeg)?images(?=[/\\])")


@dataclass
class YoloSource:
    path: Path
    names: tuple[str, ...] | None
    places: dict[str, list[Path]]  # by split, or one under ""; each a folder or an image list
    polygons: bool | None  # whether long rows are outlines, if the dataset says
    images: Path | None
    folders: Folders
    beside_first: bool = False  # as in Darknet, a label file beside its image outranks one in `labels`
    _mirrors: dict[Path, Path] = field(default_factory=dict)

    @property
    def splits(self) -> list[str]:
        return list(filter(None, self.places))

    def read(self, splits: Sequence[str]) -> Dataset:
        collector = Collector()
        return self.collect(self._entries(splits or [""], collector), collector)

    def image_paths(self, splits: Sequence[str]) -> list[Path]:
        return [entry.path for entry in self._entries(splits, Collector()) if entry.path]

    def collect(self, images: Sequence[ImageEntry], collector: Collector) -> Dataset:
        names = self.names or self._numbered_names()
        entries = tracked(images, "reading labels")
        while batch := list(islice(entries, BATCH)):
            first = collector.image_count
            sizes = np.array([collector.add_image(entry) for entry in batch])
            table, faults = read_rows([entry.labels for entry in batch], len(names), lambda: self._layout)
            for number, error in faults:
                collector.fail(error, image_id=first + number)
            owners, lines, class_ids = table[:, :3].T.astype(np.int64)
            collector.add_boxes(table[:, 3:] * np.tile(sizes, 2)[owners], class_ids, first + owners, lines)
        for place, error in pairing.ambiguities(images).items():
            collector.fail(error, AMBIGUOUS, image_id=place)
        dataset = collector.finish(names)
        return self._check_numbering(dataset) if self.names and 0 not in dataset.class_ids else dataset

    @cached_property
    def _label_files(self) -> list[Path | None]:
        """The label files of every split, so that all splits are read in the same way."""
        return [entry.labels for entry in self._entries(list(self.places), Collector())]

    @cached_property
    def _layout(self) -> Layout:
        if self.polygons is False:
            return BOXES
        rows, mixed = sample_long_rows(self._label_files)
        try:
            return outline_layout(rows, mixed) if self.polygons else find_layout(rows, mixed)
        except AnchorkitError as error:
            raise AnchorkitError(error.message, error.remedy, self.path) from None

    def _class_numbers(self) -> Iterator[list[int]]:
        """Yield the class of each row in every split, a batch of files at a time."""
        for start in range(0, len(self._label_files), BATCH):
            rows = read_rows(self._label_files[start : start + BATCH], MAX_CLASSES, lambda: self._layout)
            yield rows.table[:, 2].astype(int).tolist()

    def _numbered_names(self) -> tuple[str, ...]:
        """Number enough classes for every split, so that all have the same classes."""
        highest = max((max(numbers, default=0) for numbers in self._class_numbers()), default=0)
        notices.warning(f"No data.yaml, .names or classes.txt is with {self.path}, so classes are numbered.")
        return numbered_names(highest + 1)

    def _check_numbering(self, dataset: Dataset) -> Dataset:
        """Add an error if the rows of N classes run from 1 to N.

        Every box then has the wrong name, so no image is sound. One row alone may be a slip, and
        spoils only its own image.
        """
        used = Counter[int]()
        for numbers in self._class_numbers():
            used.update(numbers)
            if used[0]:
                return dataset
        count = len(dataset.names)
        if max(used, default=0) != count:
            return dataset
        proven = used[count] > 1 or len(used) == count > 2
        if not proven and not dataset.faulty.any():
            return dataset
        problem = Problem(
            "error",
            "classes numbered from 1",
            f"the numbering of classes seems to start at 1: no row has class 0, and the highest is {count}",
            self.path,
            remedy="YOLO counts from 0. Subtract 1 from each row's class, or put a spare name first.",
        )
        problems = (problem, *dataset.problems) if proven else (*dataset.problems, problem)
        return replace(dataset, faulty=dataset.faulty | proven, problems=problems)

    def _entries(self, splits: Sequence[str], collector: Collector) -> list[ImageEntry]:
        entries = {
            (entry.path or entry.name, entry.labels and entry.labels.name): entry
            for split in splits
            for place in self.places[split]
            for entry in (self._in_folder if place.is_dir() else self.in_list)(place, collector)
        }
        return sorted(entries.values(), key=lambda entry: (entry.name, str(entry.path)))

    def _in_folder(self, folder: Path, collector: Collector) -> list[ImageEntry]:
        home = self._label_folder(folder)
        if self.images is None:
            places = list(self.folders.tree(self.folders.mirror(folder, _LABEL_FOLDERS, IMAGE_FOLDERS)))
            found = [entry for place in places for entry in self._in_image_folder(place, collector)]
            entries = [entry for entry in found if entry.path]
            orphans = [entry.labels for entry in found if entry.labels and not entry.path]
            seen = {*places, *map(self._label_folder, places)}
            for place in self.folders.tree(home):
                if place not in seen:
                    orphans += filter(is_label_file, self.folders.files(place, ".txt"))
        else:
            pool = images_for(folder, self.images, self.folders)
            pictures = pairing.index_pictures(pool, self.folders)
            labels = pairing.rekey(pairing.index(home, [".txt"], self.folders), pictures)
            found = list(pairing.pair(labels, pictures, {}, collector).values())
            # In a pool shared by several splits, an image without labels here may have them elsewhere.
            pooled = pool == self.images and len(self.places) > 1
            entries = [entry for entry in found if entry.path and (entry.labels or not pooled)]
            orphans = [entry.labels for entry in found if entry.labels and not entry.path]
        if not entries:
            return [ImageEntry(path.stem, None, path) for path in orphans]
        for path in orphans:
            collector.warn(
                "labels without an image", "no image has this name", path, None, "Restore the image."
            )
        return entries

    def _in_image_folder(self, place: Path, collector: Collector) -> list[ImageEntry]:
        """Pair one folder's pictures with the label files that mirror it, or else with those beside them."""
        pictures: Pictures = {}
        for path in self.folders.files(place, *PICTURE_SUFFIXES):
            pictures.setdefault(path.stem, []).append(path)
        beside, mirrored = (
            pairing.rekey({file.stem: file for file in self.folders.files(home, ".txt")}, pictures)
            for home in (place, self._label_folder(place))
        )
        labels = {key: file for key, file in beside.items() if key in pictures} | mirrored
        return list(pairing.pair(labels, pictures, {}, collector).values())

    def in_list(self, path: Path, collector: Collector) -> Iterator[ImageEntry]:
        """Yield the images that a list names, in its order."""
        inner = self.folders.child(path.parent, *IMAGE_FOLDERS)
        bases = [base for base in (self.images, path.parent, path.parent.parent, inner) if base]
        located: dict[str, tuple[int, Path | None, bool]] = {}
        for number, line in numbered_lines(read_text(path)):
            written = line.strip("\"',; \t")
            if is_picture(Path(written).name):
                image, moved = self.folders.locate(written, bases) or (None, False)
                located[written] = number, image, moved
            else:
                collector.warn("lines that name no image", f"{excerpt(line)} is passed over", path, number)
        claims = Counter(image for _, image, _ in located.values())
        for written, (number, image, moved) in located.items():
            if moved and claims[image] > 1:  # a file of the same name, but another line's
                yield ImageEntry(written, None, None)
                continue
            if moved:
                collector.warn("images not at their listed path", f"found at {image}", path, number)
            labels = self._labels_of(image, image.parent) if image else None
            beside = f"{written.rpartition('.')[0]}.txt"
            for spelling in (beside, _IMAGE_FOLDER.sub(r"\1labels", beside)):
                if labels is None and (moved or not image):  # the image may have moved away from them
                    labels, _ = self.folders.locate(spelling, bases) or (None, False)
            yield ImageEntry(image.name if image else written, image, labels)

    def _label_folder(self, folder: Path) -> Path:
        if folder not in self._mirrors:
            self._mirrors[folder] = _label_folder(folder, self.folders)
        return self._mirrors[folder]

    def _labels_of(self, image: Path, folder: Path) -> Path | None:
        """Return the label file of an image in a list, or None.

        A list states its images in full, so only the label file's place is in question.
        """
        homes = [self._label_folder(folder), folder]
        if self.beside_first and folder.name != "JPEGImages":
            homes.reverse()
        names = f"{image.stem}.txt", f"{image.name}.txt"
        return self.folders.child(homes[0], *names) or self.folders.child(homes[1], *names)


def _label_folder(images: Path, folders: Folders) -> Path:
    """Find the folder that mirrors `images`. `annotations` counts only if it has an image's text file."""
    for name in _LABEL_FOLDERS:
        home = folders.mirror(images, IMAGE_FOLDERS, [name])
        if home != images and (name == "labels" or any(map(folders.has_picture, folders.walk(home, ".txt")))):
            return home
    return images


def open_yolo(path: Path, images: Path | None, folders: Folders) -> YoloSource | None:
    root = path if path.is_dir() else path.parent
    if path.is_dir():
        data_files = folders.files(root, ".data") or folders.files(root / "data", ".data")
        file = find_data_yaml(root, folders) or (data_files[0] if len(data_files) == 1 else None)
    elif path.suffix.lower() in (".yaml", ".yml", ".data", ".txt"):
        file = None if path.suffix.lower() == ".txt" else path
    else:
        return None
    described = Description(None, {})
    if file:
        described = (read_darknet_data if file.suffix.lower() == ".data" else read_data_yaml)(file, folders)
    places = described.places or (_places(root, folders) if path.is_dir() or file else {"": [path]})
    homes = [
        _label_folder(place, folders) if place.is_dir() else place.parent
        for split in places.values()
        for place in split
    ]
    if path.is_dir() and not any(
        is_label_file(file) or folders.has_picture(file)
        for home in homes
        for file in folders.walk(home, ".txt")
    ):
        return None
    around = [root, *homes, *_enclosing(root)]
    names = described.names or _find_names(around, folders)
    polygons = described.polygons
    if file is None or file.suffix.lower() == ".data":
        nearby = next(filter(None, (folders.child(home, "data.yaml") for home in around)), None)
        polygons = read_yaml_classes(nearby).polygons if nearby else None
    return YoloSource(path, names, places, polygons, images, folders)


def _places(root: Path, folders: Folders) -> dict[str, list[Path]]:
    """Find each split's images, in a dataset that has no file to say so."""

    def inside(folder: Path) -> Path | None:
        return folders.child(folder, *IMAGE_FOLDERS, "labels")

    inner = inside(root)
    places: dict[str, list[Path]] = {}
    if folders.split_folders(root):
        # Beside `train/` or `test/`, any folder laid out like them is a split too.
        for place in folders.subfolders(root):
            if standard_split(place.name) or (place != inner and inside(place)):
                places.setdefault(split_name(place.name), []).append(inside(place) or place)
        if inner and not folders.split_folders(inner):
            places[UNSPLIT if "train" in places else "train"] = [inner]
    if inner and folders.split_folders(inner):
        for place in folders.subfolders(inner):
            places.setdefault(split_name(place.name), []).append(place)
    lists = folders.split_lists(root) or folders.split_lists(root / "data")  # where Darknet's users keep them
    return places or {split: [file] for split, file in lists.items()} or {"": [inner or root]}


def _enclosing(folder: Path) -> Iterator[Path]:
    """Yield the folders above one that is plainly part of a dataset, such as `train/images`."""
    folder = folder.absolute()
    while folder.name.lower() in (*IMAGE_FOLDERS, *_LABEL_FOLDERS) or standard_split(folder.name):
        folder = folder.parent
        yield folder


def _find_names(homes: Sequence[Path], folders: Folders) -> tuple[str, ...] | None:
    for home in homes:
        if (file := folders.child(home, "data.yaml")) and (names := read_yaml_classes(file).names):
            return names
        listed = folders.child(home, *NAMES_FILES)
        if listed and folders.has_picture(listed):
            names = next(map(read_names, folders.files(home, ".names")), None)
        else:
            names = find_names(home, folders)
        if names:
            return names
    return None
