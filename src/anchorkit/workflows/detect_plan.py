"""What `detect` will read and write, settled before anything is run."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from anchorkit.data.folders import Folders
from anchorkit.errors import AnchorkitError
from anchorkit.files import check_free
from anchorkit.media.headers import IMAGE_SUFFIXES
from anchorkit.media.video import CODECS, VIDEO_SUFFIXES, is_live, shown

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class Item(NamedTuple):
    """An image or a video. `drawn` is the path of its copy with boxes, which in a folder has `name`."""

    source: str
    is_video: bool
    name: Path
    drawn: Path | None = None


class Plan(NamedTuple):
    items: list[Item]
    results: Path | None  # for JSON lines


def plan(sources: Sequence[str], outs: Sequence[Path], overwrite: bool) -> Plan:
    items = list({item.source: item for source in sources for item in _items(source)}.values())
    results = [out for out in outs if out.suffix.lower() in JSON_SUFFIXES]
    pictures = [out for out in outs if out not in results]
    if len(results) > 1 or len(pictures) > 1:
        raise AnchorkitError(
            "--out is given too often", "Give it once for results, and once for drawn boxes."
        )
    for path in results:
        check_free(path, overwrite)
    if pictures:
        inputs = {Path(item.source).resolve() for item in items if not is_live(item.source)}
        items = [
            item._replace(drawn=path) for item, path in zip(items, _drawn(items, pictures[0]), strict=True)
        ]
        for path in (item.drawn for item in items if item.drawn):
            if path.resolve() in inputs:
                raise AnchorkitError("this would draw over a source", "Choose another --out.", path)
            check_free(path, overwrite)
    return Plan(items, results[0] if results else None)


def _items(source: str) -> list[Item]:
    if is_live(source):
        return [Item(source, True, Path("stream.mp4" if "://" in source else "camera.mp4"))]
    path = Path(source)
    if "://" in source and not path.exists():
        raise AnchorkitError("this kind of address is not supported", "Give an RTSP, RTMP or HTTP stream.")
    if not path.exists():
        remedy = "Give images, folders of them, videos, a camera's number or a stream's address."
        raise AnchorkitError("no such file or folder", remedy, path)
    if not path.is_dir():
        return [Item(str(path), path.suffix.lower() in VIDEO_SUFFIXES, Path(path.name))]
    depth = len(path.parts)
    if inside := [
        Item(str(file), False, Path(*file.parts[depth:])) for file in Folders().walk(path, *IMAGE_SUFFIXES)
    ]:
        return inside
    raise AnchorkitError(
        "this folder has no images", "Give JPEG, PNG, BMP, TIFF or WebP files; name videos one by one.", path
    )


def _drawn(items: Sequence[Item], out: Path) -> list[Path]:
    """`out` if it names a picture or a video, else a file for each item in that folder."""
    if out.suffix.lower() in (*_PICTURE_SUFFIXES, *CODECS) and not out.is_dir():
        if len(items) > 1:
            raise AnchorkitError(f"one file cannot hold {len(items):,} pictures", "Give --out a folder.", out)
        if items[0].is_video != (out.suffix.lower() in CODECS):
            kind, suffix = ("a video", ".mp4") if items[0].is_video else ("an image", ".jpg")
            raise AnchorkitError(
                f"{shown(items[0].source)} is {kind}", f"Give --out a name like out{suffix}.", out
            )
        return [out]
    if out.is_file() or (out.suffix[1:2].isalpha() and not out.is_dir()):
        remedy = "Give --out a folder, the name of a picture or video, or a .jsonl file."
        raise AnchorkitError("this kind of file cannot be written", remedy, out)
    paths, copies = [], dict[str, int]()
    for item in items:
        writable, usual = (CODECS, ".mp4") if item.is_video else (_PICTURE_SUFFIXES, ".jpg")
        path = wanted = out / (item.name if item.name.suffix.lower() in writable else f"{item.name}{usual}")
        while str(path).lower() in copies:  # sources of one name from different folders
            copies[str(wanted).lower()] += 1
            path = wanted.with_stem(f"{wanted.stem}-{copies[str(wanted).lower()]}")
        copies[str(path).lower()] = 1
        paths.append(path)
    return paths
