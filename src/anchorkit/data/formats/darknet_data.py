"""Darknet's `.data` file, which names a YOLO dataset's image lists and classes."""

from pathlib import Path

from anchorkit.data.folders import Folders
from anchorkit.data.formats.yolo_yaml import Description
from anchorkit.data.names import MAX_CLASSES, numbered_names, read_names
from anchorkit.data.splits import standard_split
from anchorkit.errors import AnchorkitError, excerpt, notices
from anchorkit.files import MEGABYTE, numbered_lines, read_text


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
