"""YOLO text: a label file an image, beside it or in a `labels` folder that mirrors `images`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import IMAGE_FOLDERS, Folders
from anchorkit.data.formats.darknet_data import read_darknet_data
from anchorkit.data.formats.yolo_rows import read_rows
from anchorkit.data.formats.yolo_yaml import Description, find_data_yaml, read_data_yaml, read_yaml_classes
from anchorkit.data.names import MAX_CLASSES, find_names, numbered_names
from anchorkit.data.pairing import images_for, index, is_label_file, rekey
from anchorkit.data.splits import UNSPLIT, split_name, standard_split
from anchorkit.errors import excerpt, notices
from anchorkit.files import numbered_lines, read_text
from anchorkit.media.headers import IMAGE_SUFFIXES, is_image
from anchorkit.progress import tracked

_BATCH = 128  # label files that are parsed together
_IMAGE_FOLDER = re.compile(r"(?i)^(.*[/\\]|)(?:jpeg)?images(?=[/\\])")


@dataclass
class YoloSource:
    path: Path
    names: tuple[str, ...] | None
    places: dict[str, list[Path]]  # by split, or one under ""; each a folder or an image list
    keypoints: bool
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
        while batch := list(islice(entries, _BATCH)):
            first, sizes = collector.image_count, np.array([collector.add_image(entry) for entry in batch])
            table, faults = read_rows([entry.labels for entry in batch], len(names), self.keypoints)
            for number, error in faults:
                collector.fail(error, image_id=first + number)
            owners, lines, class_ids = table[:, :3].T.astype(np.int64)
            collector.add_boxes(table[:, 3:] * np.tile(sizes, 2)[owners], class_ids, first + owners, lines)
        return collector.finish(names)

    def _numbered_names(self) -> tuple[str, ...]:
        """Enough for every split, so that all have the same classes."""
        files = [entry.labels for entry in self._entries(list(self.places), Collector())]
        tables = (
            read_rows(files[start : start + _BATCH], MAX_CLASSES, self.keypoints).table
            for start in range(0, len(files), _BATCH)
        )
        notices.warning(f"No data.yaml, .names or classes.txt is with {self.path}, so classes are numbered.")
        return numbered_names(1 + int(max((table[:, 2].max(initial=0) for table in tables), default=0)))

    def _entries(self, splits: Sequence[str], collector: Collector) -> list[ImageEntry]:
        entries = {
            entry.path or entry.name: entry
            for split in splits
            for place in self.places[split]
            for entry in (self._in_folder if place.is_dir() else self.in_list)(place, collector)
        }
        return sorted(entries.values(), key=lambda entry: (entry.name, str(entry.path)))

    def _in_folder(self, folder: Path, collector: Collector) -> list[ImageEntry]:
        home = self.folders.mirror(folder, IMAGE_FOLDERS, ["labels"])
        label_files = index(home, [".txt"], self.folders)
        if self.images is None:
            entries = [
                ImageEntry(path.name, path, self._labels_of(path, place))
                for place in self.folders.tree(self.folders.mirror(folder, ["labels"], IMAGE_FOLDERS))
                for path in self.folders.files(place, *IMAGE_SUFFIXES)
            ]
        else:
            pool = images_for(folder, self.images, self.folders)
            by_key = index(pool, IMAGE_SUFFIXES, self.folders)
            paired = rekey(label_files, by_key)
            # In a pool shared by several splits, an image without labels here may have them elsewhere.
            pooled = pool == self.images and len(self.places) > 1
            entries = [
                ImageEntry(path.name, path, paired.get(key))
                for key, path in by_key.items()
                if key in paired or not pooled
            ]
        used = {entry.labels for entry in entries}
        orphans = [path for path in label_files.values() if path not in used and is_label_file(path)]
        if not entries:
            return [ImageEntry(path.stem, None, path) for path in orphans]
        for path in orphans:
            collector.warn(
                "labels without an image", "no image has this name", path, None, "Restore the image."
            )
        return entries

    def in_list(self, path: Path, collector: Collector) -> Iterator[ImageEntry]:
        """The images that a list names, in its order."""
        inner = self.folders.child(path.parent, *IMAGE_FOLDERS)
        bases = [base for base in (self.images, path.parent, path.parent.parent, inner) if base]
        located: dict[str, tuple[int, Path | None, bool]] = {}
        for number, line in numbered_lines(read_text(path)):
            written = line.strip("\"',; \t")
            if is_image(Path(written)):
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

    def _labels_of(self, image: Path, folder: Path) -> Path | None:
        if folder not in self._mirrors:
            self._mirrors[folder] = self.folders.mirror(folder, IMAGE_FOLDERS, ["labels"])
        name = f"{image.stem}.txt"
        if self.beside_first and folder.name != "JPEGImages" and (beside := self.folders.child(folder, name)):
            return beside
        return self.folders.child(self._mirrors[folder], name) or self.folders.child(folder, name)


def open_yolo(path: Path, images: Path | None, folders: Folders) -> YoloSource | None:
    root = path if path.is_dir() else path.parent
    if path.is_dir():
        data_files = folders.files(root, ".data") or folders.files(root / "data", ".data")
        file = find_data_yaml(root, folders) or (data_files[0] if len(data_files) == 1 else None)
    elif path.suffix.lower() in (".yaml", ".yml", ".data", ".txt"):
        file = None if path.suffix.lower() == ".txt" else path
    else:
        return None
    described = Description(None, {}, False)
    if file:
        described = (read_darknet_data if file.suffix.lower() == ".data" else read_data_yaml)(file, folders)
    places = described.places or (_places(root, folders) if path.is_dir() or file else {"": [path]})
    homes = [
        folders.mirror(place, IMAGE_FOLDERS, ["labels"]) if place.is_dir() else place.parent
        for split in places.values()
        for place in split
    ]
    if path.is_dir() and not any(
        is_label_file(file) for home in homes for file in folders.walk(home, ".txt")
    ):
        return None
    found = described if described.names else _find_names([root, *homes, *_enclosing(root)], folders)
    return YoloSource(path, found.names, places, described.keypoints or found.keypoints, images, folders)


def _places(root: Path, folders: Folders) -> dict[str, list[Path]]:
    """Where each split's images are, in a dataset that has no file to say so."""

    def inside(folder: Path) -> Path | None:
        return folders.child(folder, *IMAGE_FOLDERS, "labels")

    inner, places = inside(root), dict[str, list[Path]]()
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
    """The folders above one that is plainly part of a dataset, such as `train/images`."""
    folder = folder.absolute()
    while folder.name.lower() in (*IMAGE_FOLDERS, "labels") or standard_split(folder.name):
        folder = folder.parent
        yield folder


def _find_names(homes: Sequence[Path], folders: Folders) -> Description:
    for home in homes:
        if (file := folders.child(home, "data.yaml")) and (described := read_yaml_classes(file)).names:
            return described
        if names := find_names(home, folders):
            return Description(names, {}, False)
    return Description(None, {}, False)
