"""Pascal VOC: an XML file an image, split by `ImageSets/Main` lists or by folders."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from anchorkit.data.collector import Collector
from anchorkit.data.dataset import Dataset, ImageEntry
from anchorkit.data.documents import Element, line_of, read_xml, xml_number
from anchorkit.data.folders import IMAGE_FOLDERS, Folders
from anchorkit.data.names import tidy_name
from anchorkit.data.splits import split_name
from anchorkit.errors import AnchorkitError, excerpt
from anchorkit.files import numbered_lines, read_text
from anchorkit.geometry import Size
from anchorkit.media.headers import IMAGE_SUFFIXES

_LABEL_FOLDERS = ("annotations", "annotation", "labels", "xmls", "xml")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ONE_CLASS_LIST = re.compile(r".+_(train|val|trainval|test)")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _Object(NamedTuple):
    name: str
    xyxy: list[float]
    line: int
    difficult: bool


class _Annotation(NamedTuple):
    filename: str
    size: Size | None
    objects: list[_Object]
    errors: list[AnchorkitError]


class _Part(NamedTuple):
    """XML files and images that belong together, each by its path below its folder, without the suffix."""

    labels: dict[str, Path]
    images: dict[str, Path]


@dataclass
class VocSource:
    path: Path
    parts: dict[str, list[_Part]]  # by split folder, or one under ""
    lists: dict[str, Path]

    @property
    def splits(self) -> list[str]:
        return list(self.lists or filter(None, self.parts))

    def read(self, splits: Sequence[str]) -> Dataset:
        # Every split is parsed, so that a class has the same number in all of them.
        every = [part for parts in self.parts.values() for part in parts]
        parsed = {path: _parse(path) for part in every for path in part.labels.values()}
        names = sorted({found.name for annotation in parsed.values() for found in annotation.objects})
        class_ids = {name: index for index, name in enumerate(names)}
        collector = Collector()
        if self.lists:
            entries = self._listed(every[0], parsed, splits, collector)
        else:
            parts = [part for split in splits or [""] for part in self.parts[split]]
            entries = [entry for part in parts for entry in _pair(part, parsed).values()]
        for entry in entries:
            annotation = parsed[entry.labels] if entry.labels else _Annotation("", None, [], [])
            collector.add_image(entry, annotation.size)
            for error in annotation.errors:
                collector.fail(error)
            for found in annotation.objects:
                collector.add_box(found.xyxy, class_ids[found.name], found.line, difficult=found.difficult)
        return collector.finish(names)

    def _listed(
        self, part: _Part, parsed: dict[Path, _Annotation], splits: Sequence[str], collector: Collector
    ) -> list[ImageEntry]:
        entries = _pair(part, parsed)
        folded = {key.lower(): key for key in entries}
        keys: set[str] = set()
        for split in splits:
            path = self.lists[split]
            listed, unknown = set(), []
            for number, line in numbered_lines(read_text(path)):
                written = line.strip("\"',; \t")
                spellings = (written, PureWindowsPath(written).name, PureWindowsPath(written).stem)
                if key := next(filter(None, (_key(s, entries, folded) for s in spellings)), None):
                    listed.add(key)
                elif written and not written.startswith("#"):
                    unknown.append((number, line))
            for number, line in unknown:
                message, remedy = (
                    f"{excerpt(line)} names no XML file and no image",
                    "List one image id a line.",
                )
                if not listed:
                    raise AnchorkitError(message, remedy, path, number)
                collector.warn("listed names without files", message, path, number, remedy)
            keys |= listed
        return [entries[key] for key in sorted(keys)]


def open_voc(path: Path, images: Path | None, folders: Folders) -> VocSource | None:
    if path.is_file():
        if path.suffix.lower() != ".xml":
            return None
        pictures = _index(_image_folder(path.parent, images, folders), IMAGE_SUFFIXES, folders)
        own = {stem: picture for stem, picture in pictures.items() if stem == path.stem}
        return VocSource(path, {"": [_Part({path.stem: path}, own)]}, {})
    root = _root(path, folders)
    if part := _part(root, images, folders):
        by_folder = _by_top_folder(part)
        lists = _split_lists(root, folders)
        return VocSource(path, {"": [part]} if lists or not by_folder else by_folder, lists)
    parts = {
        split: found
        for split, places in folders.split_folders(root).items()
        if (found := [part for place in places if (part := _part(place, images, folders))])
    }
    return VocSource(path, parts, {}) if parts else None


def _root(path: Path, folders: Folders) -> Path:
    """The folder that holds `Annotations`, which may be inside `VOCdevkit`."""
    kit = folders.child(path, "VOCdevkit") or path
    years = [year for year in folders.subfolders(kit) if re.fullmatch(r"voc\d{4}", year.name.lower())]
    if len(years) > 1:
        raise AnchorkitError("this holds several datasets", f"Give one: {', '.join(map(str, years))}.", path)
    return years[0] if years else path


def _part(folder: Path, images: Path | None, folders: Folders) -> _Part | None:
    places = filter(None, (folders.child(folder, name) for name in (*_LABEL_FOLDERS, *IMAGE_FOLDERS)))
    for place in [*places, *([folder] if folders.files(folder, ".xml") else [])]:
        if labels := _index(place, [".xml"], folders):
            return _Part(labels, _index(_image_folder(place, images, folders), IMAGE_SUFFIXES, folders))
    return None


def _image_folder(labels: Path, given: Path | None, folders: Folders) -> Path:
    if given or folders.files(labels, *IMAGE_SUFFIXES):
        return given or labels
    beside = labels.absolute().parent if labels.absolute().name.lower() in _LABEL_FOLDERS else labels
    return folders.child(beside, *IMAGE_FOLDERS) or labels


def _index(folder: Path, suffixes: Iterable[str], folders: Folders) -> dict[str, Path]:
    skip = len(folder.parts)
    return {"/".join([*path.parts[skip:-1], path.stem]): path for path in folders.walk(folder, *suffixes)}


def _by_top_folder(part: _Part) -> dict[str, list[_Part]]:
    """The splits of `Annotations/train`, `Annotations/val` and the like; empty for other layouts."""
    tops = {key.partition("/")[0] if "/" in key else "" for key in part.labels}
    if not all(split_name(top) in ("train", "val", "test", "trainval") for top in tops):
        return {}
    splits: dict[str, list[_Part]] = {}
    for top in sorted(tops):
        labels, images = (
            {key: path for key, path in files.items() if key.startswith(f"{top}/")} for files in part
        )
        splits.setdefault(split_name(top), []).append(_Part(labels, images))
    return splits


def _split_lists(root: Path, folders: Folders) -> dict[str, Path]:
    sets = folders.child(root, "ImageSets")
    lists = folders.files(folders.child(sets, "Main") or sets, ".txt") if sets else []
    return {split_name(path.stem): path for path in lists if not _ONE_CLASS_LIST.fullmatch(path.stem.lower())}


def _key(name: str, exact: Iterable[str], folded: dict[str, str]) -> str | None:
    return name if name in exact else folded.get(name.lower())


def _pair(part: _Part, parsed: dict[Path, _Annotation]) -> dict[str, ImageEntry]:
    """An XML file's image has its name or, failing that, the name in its `<filename>`."""
    spare = {key: path for key, path in part.images.items() if key not in part.labels}
    folded = {key.lower(): key for key in spare}
    entries = {}
    for key, labels in part.labels.items():
        filename = PureWindowsPath(parsed[labels].filename)
        image = part.images.get(key)
        for name in (key, filename.name, filename.stem):
            image = image or spare.pop(_key(name, spare, folded) or "", None)
        entries[key] = ImageEntry(image.name if image else filename.name or labels.stem, image, labels)
    entries.update({key: ImageEntry(path.name, path, None) for key, path in spare.items()})
    return dict(sorted(entries.items()))


def _parse(path: Path) -> _Annotation:
    try:
        root = read_xml(path)
    except AnchorkitError as error:
        return _Annotation("", None, [], [error])
    if root.tag != "annotation":
        fault = AnchorkitError(
            f"<{root.tag}> is not a VOC <annotation>", "Move the file away.", path, line_of(root)
        )
        return _Annotation("", None, [], [fault])
    annotation = _Annotation((root.findtext("filename") or "").strip(), _stated_size(root, path), [], [])
    for element in root.iter("object"):
        try:
            annotation.objects.append(_object(element, path))
        except AnchorkitError as error:
            annotation.errors.append(error)
    return annotation


def _stated_size(root: Element, path: Path) -> Size | None:
    size = root.find("size")
    if size is None:
        return None
    try:
        sides = [round(xml_number(size, tag, path)) for tag in ("width", "height")]
    except AnchorkitError:
        sides = [0, 0]  # the image's own size serves, with a warning
    return Size(*(side if 0 < side < 2**31 else 0 for side in sides))


def _object(element: Element, path: Path) -> _Object:
    """Only the object's own `<bndbox>` is read: those inside a `<part>` are not objects."""
    name, box = tidy_name(element.findtext("name") or ""), element.find("bndbox")
    if not name or box is None:
        raise AnchorkitError(
            f"<object> has no <{'bndbox' if name else 'name'}>", "Add it.", path, line_of(element)
        )
    flag = (element.findtext("difficult") or "").strip()
    if flag.lower() not in _FLAGS:
        raise AnchorkitError(f"<difficult> is {excerpt(flag)}", "Write 0 or 1.", path, line_of(element))
    return _Object(name, [xml_number(box, tag, path) for tag in _CORNERS], line_of(box), _FLAGS[flag.lower()])
