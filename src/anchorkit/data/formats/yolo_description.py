"""A YOLO dataset's `data.yaml` or Darknet's `.data`, which give its classes and where each split is."""

from pathlib import Path
from typing import Any, NamedTuple

from anchorkit.data.collector import check_class_count
from anchorkit.data.documents import read_yaml
from anchorkit.data.folders import Folders
from anchorkit.data.names import MAX_CLASSES, numbered_names, read_names, tidy_name
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.files import MEGABYTE, numbered_lines, read_text

_POLYGON_TASKS = {"pose": False, "segment": True, "obb": True}


class Description(NamedTuple):
    names: tuple[str, ...] | None
    places: dict[str, list[Path]]  # each split's image folders or image lists
    polygons: bool | None = None  # whether long rows are outlines and not keypoints, if that is stated


def find_data_yaml(folder: Path, folders: Folders) -> Path | None:
    """Return `data.yaml`, or else the folder's only YAML file that names classes."""
    if usual := folders.child(folder, "data.yaml", "data.yml", "dataset.yaml"):
        return usual
    candidates = [path for path in folders.files(folder, ".yaml", ".yml") if _names_classes(path)]
    if len(candidates) > 1:
        listed = ", ".join(path.name for path in candidates)
        raise AnchorkitError("several YAML files describe a dataset", f"Give one: {listed}.", folder)
    return candidates[0] if candidates else None


def read_data_yaml(path: Path, folders: Folders) -> Description:
    """Read a YOLO dataset's `data.yaml`.

    A split that is declared but not found stays, empty, so that no other is ever taken for it.
    """
    settings = _settings(path)
    bases = [path.parent]
    news = []
    if (root := settings.get("path")) and isinstance(root, str):
        if found := folders.locate(root, bases):
            bases.insert(0, found[0])
        else:
            news.append("path not found")
    places: dict[str, list[Path]] = {}
    for key, value in settings.items():
        if not (split := standard_split(key)):
            continue
        entries = [] if value in ("", "null", "~") else value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) for entry in entries):
            raise AnchorkitError(
                f"{key} is not a path", "Give a folder or image list, or a list of them.", path
            )
        located = [_locate(entry, bases, folders) for entry in entries]
        if not all(located) and (split == "train" or any(located)):
            lost = excerpt(entries[located.index(None)], 200)
            raise AnchorkitError(
                f"{key}: {lost} is not found", "Give its path from this file's folder.", path
            )
        places[split] = [place[0] for place in located if place]
        if not all(place and not place[1] for place in located):
            news.append(f"{key} found beside it" if places[split] else f"{key} not found")
    if news:
        notices.warning(f"Paths in {path} do not exist as written: {', '.join(news)}.")
    return Description(_names(settings, path), places, _polygons(settings))


def _locate(written: str, bases: list[Path], folders: Folders) -> tuple[Path, bool] | None:
    """Roboflow writes `../train/images` for the `train/images` beside the file."""
    if written.startswith("../") and (own := folders.descend(bases[0], written.split("/")[1:])):
        return own, False
    return folders.locate(written, bases)


def read_yaml_classes(path: Path) -> Description:
    """Read a `data.yaml` for its classes only, without looking for its splits."""
    settings = _settings(path)
    return Description(_names(settings, path), {}, _polygons(settings))


def _polygons(settings: dict[str, Any]) -> bool | None:
    task = settings.get("task")
    if "kpt_shape" in settings:
        return False
    return _POLYGON_TASKS.get(task.lower()) if isinstance(task, str) else None


def _settings(path: Path) -> dict[str, Any]:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise AnchorkitError("this does not describe a dataset", "Write `train:`, `val:` and `names:`.", path)
    return {key.lower(): value for key, value in content.items()}


def _names_classes(path: Path) -> bool:
    try:
        return "names" in _settings(path)
    except AnchorkitError:
        return False  # some other program's file


def _names(settings: dict[str, Any], path: Path) -> tuple[str, ...] | None:
    names = settings.get("names")
    count = settings.get("nc")
    if count is not None and not (isinstance(count, str) and count.isdecimal() and len(count) < 9):
        raise AnchorkitError("nc is not a whole number", "Set it to the number of classes.", path)
    check_class_count(len(names) if isinstance(names, list | dict) else int(count or 0), path)
    if names is None:
        return numbered_names(int(count)) if count else None
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not names or not all(isinstance(n, str) and n.strip() for n in names):
        raise AnchorkitError(
            "names is not a list of class names", "Write `names: [cat, dog]`, or number them 0, 1, 2…", path
        )
    if count is not None and int(count) != len(names):
        raise AnchorkitError(f"nc is {count}, but there are {len(names)} names", "Make them agree.", path)
    return tuple(map(tidy_name, names))


def read_settings(path: Path) -> dict[str, tuple[str, int]]:
    """Return each key's first value, with its line."""
    settings: dict[str, tuple[str, int]] = {}
    for line, text in numbered_lines(read_text(path, MEGABYTE)):
        key, equals, value = text.partition(" #")[0].partition("=")
        if equals and text[0] not in "#;":
            settings.setdefault(key.strip().lower(), (value.strip().strip('"'), line))
    return settings


def read_darknet_data(path: Path, folders: Folders) -> Description:
    """Paths are from Darknet's working folder, which we cannot know, so they are sought near the file."""
    settings = read_settings(path)

    def find(key: str, *, needed: bool) -> Path | None:
        written, line = settings[key]
        found = folders.locate(written, [path.parent, path.parent / ".."]) if written else None
        if found is None and needed:
            raise AnchorkitError(f"{key}: {excerpt(written, 200)} is not found", "Give its path.", path, line)
        if found is None:
            notices.warning(f"{path}:{line}: {key} is not found.")
        return found[0] if found else None

    places = {
        split: list(filter(None, [find(key, needed=split == "train")]))
        for key in settings
        if (split := standard_split(key))
    }
    if not places:
        raise AnchorkitError("this names no image list", "Write `train = train.txt`.", path)
    names_file = find("names", needed=True) if "names" in settings else None
    return Description(class_names(path, settings, names_file), places)


def class_names(
    path: Path, settings: dict[str, tuple[str, int]], names_file: Path | None
) -> tuple[str, ...] | None:
    """Read the class names, which must be as many as `classes` says. Without a file, number the classes."""
    names = read_names(names_file) if names_file else None
    if "classes" in settings:
        count, line = settings["classes"]
        if not (count.isdecimal() and len(count) < 9 and 0 < int(count) <= MAX_CLASSES):
            raise AnchorkitError(f"classes is {excerpt(count)}", "Give the number of classes.", path, line)
        if names and len(names) != int(count):
            raise AnchorkitError(
                f"classes is {count}, but there are {len(names)} names", "Make them agree.", path, line
            )
        names = names or numbered_names(int(count))
    return names
