"""Formats with a label file an image, such as VOC: laid out in folders, and split by lists or by folders."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from anchorkit.data import pairing
from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.folders import IMAGE_FOLDERS, LABEL_FOLDERS, PICTURE_SUFFIXES, Folders, fold
from anchorkit.data.pairing import AMBIGUOUS, Index, Pictures, Stated, images_for, is_label_file
from anchorkit.data.per_split import is_results
from anchorkit.data.records import Record, number_classes
from anchorkit.data.splits import DEFAULT, UNSPLIT, split_name, standard_split
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import numbered_lines, read_text
from anchorkit.media.headers import IMAGE_SUFFIXES
from anchorkit.progress import tracked

_PROBED = 8  # files of a folder that are tried, since a stray or damaged one shows no format


class _Part(NamedTuple):
    """Label files with their images. If `pooled`, images without labels here may be another split's."""

    labels: Index
    images: Pictures
    pooled: bool = False


@dataclass(frozen=True)
class PerImageFormat:
    suffix: str
    recognises: Callable[[Path], bool]
    parse: Callable[[Path], Record]

    def __call__(self, path: Path, images: Path | None, folders: Folders) -> "PerImageSource | None":
        return _open(self, path, images, folders)

    def read(self, path: Path) -> Record:
        try:
            return self.parse(path)
        except AnchorkitError as error:
            return Record(errors=[error], foreign=not self.recognises(path))


@dataclass
class PerImageSource:
    kind: PerImageFormat
    path: Path
    parts: dict[str, list[_Part]]  # by split folder, or one under ""
    lists: dict[str, Path]

    @property
    def splits(self) -> list[str]:
        return list(self.lists or filter(None, self.parts))

    def image_paths(self, splits: Sequence[str]) -> list[Path]:
        """Parsed labels are kept, so this costs little once any split has been read."""
        return [entry.path for entry in self._entries(splits, Collector()) if entry.path]

    @cached_property
    def _parsed(self) -> dict[Path, Record]:
        """Every split's files are parsed, so that a class has the same number in all of them."""
        files = [path for parts in self.parts.values() for part in parts for path in part.labels.values()]
        return {path: self.kind.read(path) for path in tracked(files, "reading labels")}

    def _entries(self, splits: Sequence[str], collector: Collector) -> list[ImageEntry]:
        if not self.lists:
            parts = [part for split in splits or [""] for part in self.parts[split]]
            return [entry for part in parts for entry in _pair(part, self._parsed, collector).values()]
        known = _pair(self.parts[""][0], self._parsed, collector)
        keys = {key for split in splits for key in _listed(self.lists[split], known, collector)}
        # A label file that fits several images brings them all, so that the doubt is reported.
        listed = {known[key].labels for key in keys} - {None}
        keys |= {key for key, entry in known.items() if entry.labels in listed}
        for key in sorted(known.keys() - keys) if len(splits) == len(self.lists) else ():
            if known[key].labels:
                collector.warn(
                    "labels in no split (left out)", "no list names it", known[key].file, None, "List it."
                )
        return [known[key] for key in sorted(keys)]

    def read(self, splits: Sequence[str]) -> Dataset:
        parsed = self._parsed
        class_ids = number_classes((), parsed.values())
        collector = Collector()
        entries = self._entries(splits, collector)
        doubts = pairing.ambiguities(entries)
        for place, entry in enumerate(tracked(entries, "finding images")):
            record = parsed[entry.labels] if entry.labels else Record()
            if record.foreign and not entry.path:
                collector.warn(
                    "other files (passed over)", "this holds no labels", entry.file, None, "Move it."
                )
            else:
                record.collect(entry, class_ids, collector)
            if place in doubts:
                collector.fail(doubts[place], AMBIGUOUS)
        return collector.finish(list(class_ids))


def _open(kind: PerImageFormat, path: Path, images: Path | None, folders: Folders) -> PerImageSource | None:
    if path.is_file():
        if path.suffix.lower() != kind.suffix or not kind.recognises(path):
            return None
        pictures = pairing.index_pictures(images or _image_folder(path.parent, folders), folders)
        labels = pairing.rekey({path.stem: path}, pictures)
        return PerImageSource(kind, path, {"": [_Part(labels, pictures, pooled=True)]}, {})
    root = _root(path, folders)
    parts = folders.by_split(
        root, lambda place: filter(None, [_part(kind, place, images, folders, pooled=True)])
    )
    whole = _part(kind, root, images, folders, pooled=bool(parts), deep=not parts)
    lists = _split_lists(root, folders)
    if whole is None and lists and list(parts) == ["train"]:
        return PerImageSource(kind, path, {"": parts["train"][:1]}, lists)  # KITTI's lists divide `training`
    if whole is None:
        return PerImageSource(kind, path, parts, {}) if parts else None
    if lists:
        return PerImageSource(kind, path, {"": [whole]}, lists)
    if parts and not folders.files(root, kind.suffix):
        return PerImageSource(kind, path, {UNSPLIT if "train" in parts else "train": [whole], **parts}, {})
    return PerImageSource(kind, path, _by_top_folder(whole), {})


def _root(path: Path, folders: Folders) -> Path:
    """Return the folder that holds `Annotations`, which may be inside `VOCdevkit`, or be above `path`."""
    if path.name.lower() in LABEL_FOLDERS and folders.child(path.parent, "ImageSets"):
        return path.parent
    kit = folders.child(path, "VOCdevkit") or path
    years = [year for year in folders.subfolders(kit) if re.fullmatch(r"voc\d{4}", year.name.lower())]
    if len(years) > 1:
        raise AnchorkitError("this holds several datasets", f"Give one: {', '.join(map(str, years))}.", path)
    only = folders.child(path, DEFAULT)  # CVAT's folder for data that is not split
    return years[0] if years else only if only and folders.child(only, *LABEL_FOLDERS) else path


def _part(
    kind: PerImageFormat,
    folder: Path,
    images: Path | None,
    folders: Folders,
    *,
    pooled: bool,
    deep: bool = False,
) -> _Part | None:
    """Find the label files in a folder or its usual subfolder. With `deep`, look in any other too."""
    places = [place for name in (*LABEL_FOLDERS, *IMAGE_FOLDERS) if (place := folders.child(folder, name))]
    inner = folders.subfolders(folder) if deep else []
    if folders.files(folder, kind.suffix) or any(
        folders.files(child, kind.suffix) and folders.files(child, *PICTURE_SUFFIXES) for child in inner
    ):
        places.append(folder)
    for place in places:
        # Several formats share a suffix, so a folder of another's labels is passed over before it is indexed.
        first = (file for file in folders.walk(place, kind.suffix) if file.stat().st_size)
        if not any(map(kind.recognises, islice(first, 4 * _PROBED))):
            continue
        files = pairing.index(place, [kind.suffix], folders)
        home = images_for(place, images, folders) if images else _image_folder(place, folders)
        pictures = pairing.index_pictures(home, folders)
        labels = {
            key: file
            for key, file in pairing.rekey(files, pictures).items()
            if key in pictures or (is_label_file(file) and not is_results(file))
        }
        filled = (file for file in labels.values() if file.stat().st_size)
        if any(map(kind.recognises, islice(filled, _PROBED))):
            return _Part(labels, pictures, pooled and home == images)
    return None


def _image_folder(labels: Path, folders: Folders) -> Path:
    if folders.files(labels, *IMAGE_SUFFIXES):
        return labels
    if standard_split(labels.name) and labels.parent.name.lower() in LABEL_FOLDERS:
        return folders.mirror(labels, LABEL_FOLDERS, IMAGE_FOLDERS)
    root = labels.parent if labels.name.lower() in LABEL_FOLDERS else labels
    return folders.child(root, *IMAGE_FOLDERS) or labels


def _by_top_folder(whole: _Part) -> dict[str, list[_Part]]:
    """Split the files by folders such as `Annotations/train` or `images/train`, if there are any."""
    tops = {key: key.partition("/")[0] if "/" in key else UNSPLIT for key in (*whole.labels, *whole.images)}
    # Rekeying hides the labels' own folders if the images are all in one.
    tops.update(
        {key: path.parent.name for key, path in whole.labels.items() if standard_split(path.parent.name)}
    )
    if not any(standard_split(tops[key]) for key in whole.labels):
        return {"": [whole]}
    parts: dict[str, _Part] = {}
    for key, top in tops.items():
        part = parts.setdefault(split_name(top), _Part({}, {}))
        if key in whole.labels:
            part.labels[key] = whole.labels[key]
        if key in whole.images:
            part.images[key] = whole.images[key]
    return {split: [part] for split, part in parts.items()}


def _split_lists(root: Path, folders: Folders) -> dict[str, Path]:
    """Find VOC's split lists, but not one class's, like `cat_train.txt`. Without any, look at the root."""
    sets = folders.child(root, "ImageSets")
    files = folders.files(folders.child(sets, "Main") or sets, ".txt") if sets else []
    prefixed = {path: path.stem.rpartition("_") for path in files if "_" in path.stem}
    prefixed = {path: parts for path, parts in prefixed.items() if standard_split(parts[2])}
    lists = {split_name(path.stem): path for path in files if path not in prefixed}
    if not lists and len({prefix for prefix, _, _ in prefixed.values()}) == 1:
        lists = {split_name(split): path for path, (_, _, split) in prefixed.items()}
    return lists or folders.split_lists(root)


def _pair(part: _Part, parsed: dict[Path, Record], collector: Collector) -> dict[str, ImageEntry]:
    stated = {file: Stated(parsed[file].filename, parsed[file].size) for file in part.labels.values()}
    entries = pairing.pair(part.labels, part.images, stated, collector)
    return {key: entry for key, entry in sorted(entries.items()) if entry.labels or not part.pooled}


def _listed(path: Path, entries: dict[str, ImageEntry], collector: Collector) -> list[str]:
    """Return the keys that a split's list names, by id, file name or path."""
    known = {fold(entry.name): key for key, entry in entries.items()}
    known |= {fold(key.rpartition("/")[2]): key for key in entries}
    known |= {fold(key): key for key in entries} | {key: key for key in entries}
    keys = []
    unknown = []
    for number, line in numbered_lines(read_text(path)):
        written = PureWindowsPath(line.strip("\"',; \t"))
        spellings = (written.as_posix(), f"{written.parent.name}/{written.stem}", written.name, written.stem)
        if key := next((known[s] for text in spellings for s in (text, fold(text)) if s in known), None):
            keys.append(key)
        elif written.name and not line.startswith("#"):
            unknown.append((number, f"{excerpt(line)} names no label file and no image"))
    for number, message in unknown:
        if not keys:
            raise AnchorkitError(message, "List one image id a line.", path, number)
        collector.warn("listed names without files", message, path, number, "Restore the files.")
    return keys
