"""What `detect` will read and write, settled before anything is run."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from anchorkit.backends.runtimes import MANY_IMAGES
from anchorkit.data.folders import Folders
from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import check_free, check_replaceable, claim_folder
from anchorkit.media.addresses import VIDEO_SUFFIXES, is_live, is_stream, missing, shown
from anchorkit.media.headers import IMAGE_SUFFIXES, READABLE_FORMATS, UNREADABLE_SUFFIXES

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class Item(NamedTuple):
    """An image or a video. `drawn` is the path of its copy with boxes, which in a folder has `name`."""

    source: str
    is_video: bool
    name: Path
    drawn: Path | None = None
    label: str | None = None  # stands for a stream's address in results and messages


class DetectionJob(NamedTuple):
    """The inputs and outputs of one `detect` command."""

    items: list[Item]
    results: Path | None  # The JSON goes to this file.
    unreadable: int  # This many pictures in the folders have a format that cannot be decoded.
    has_video: bool

    @property
    def images(self) -> int | None:
        """About how many images there are, or None if some come live, one at a time."""
        if any(is_live(item.source) for item in self.items):
            return None
        return MANY_IMAGES if self.has_video else len(self.items)


def prepare_job(sources: Sequence[str], outs: Sequence[Path], overwrite: bool) -> DetectionJob:
    """List the `sources`, and check that the `outs` are free, or may be replaced if `overwrite`."""
    items, unreadable = list_sources(sources)
    results = [out for out in outs if out.suffix.lower() in JSON_SUFFIXES]
    pictures = [out for out in outs if out not in results]
    if len(results) > 1 or len(pictures) > 1:
        raise AnchorkitError(
            "--out is given too often", "Give it once for results, and once for drawn boxes."
        )
    inputs = [Path(item.source) for item in items if not is_live(item.source)]
    for path in results:
        check_free(path, overwrite, inputs)
    if pictures:
        drawn = _drawn(items, pictures[0])
        _claim(pictures[0], drawn, inputs, overwrite)
        items = [item._replace(drawn=path) for item, path in zip(items, drawn, strict=True)]
    return DetectionJob(
        items, results[0] if results else None, unreadable, any(item.is_video for item in items)
    )


def list_sources(sources: Sequence[str]) -> tuple[list[Item], int]:
    """Return each image and video once, and count the folders' pictures that cannot be decoded."""
    folders = Folders()
    items = list({item.source: item for source in sources for item in _items(source, folders)}.values())
    unreadable = sum(_count_unreadable(Path(source), folders) for source in sources if not is_live(source))
    return _with_streams_labelled(items), unreadable


def _claim(out: Path, drawn: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Claim `out`, which is either the only drawn file or the folder of them all."""
    if list(drawn) == [out]:
        check_free(out, overwrite, inputs)
        return
    claim_folder(out)
    # Each output is compared only with the input that shares its inode, or the time would be quadratic.
    by_inode = {_inode(path): path for path in inputs if path.exists()}
    for path in filter(Path.exists, drawn):
        twin = by_inode.get(_inode(path))
        check_replaceable(path, overwrite, [twin] if twin else [])


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _with_streams_labelled(items: Sequence[Item]) -> list[Item]:
    """Streams that would be shown alike are told apart by their order among the command's streams."""
    streams = [item.source for item in items if is_stream(item.source)]
    uses = Counter(map(shown, streams))
    labels = {
        source: f"{shown(source)} (stream {number})"
        for number, source in enumerate(streams, 1)
        if uses[shown(source)] > 1
    }
    return [item._replace(label=labels.get(item.source)) for item in items]


def _count_unreadable(source: Path, folders: Folders) -> int:
    """Warn of the pictures in a folder whose format cannot be decoded, and count them."""
    paths = list(folders.walk(source, *UNREADABLE_SUFFIXES)) if source.is_dir() else []
    if paths:
        kinds = ", ".join(sorted({path.suffix.lower() for path in paths}))
        notices.warning(
            f"{source}: {counted(len(paths), 'picture')} cannot be read ({kinds}), such as {paths[0].name}. "
            f"Save them as {READABLE_FORMATS}."
        )
    return len(paths)


def _items(source: str, folders: Folders) -> list[Item]:
    if is_live(source):
        return [Item(source, True, Path("stream.mp4" if "://" in source else "camera.mp4"))]
    path = Path(source)
    if not path.exists():
        remedy = "Give images, folders of them, videos, a camera's number or a stream's address."
        raise missing(source, remedy)
    if not path.is_dir():
        return [Item(str(path), path.suffix.lower() in VIDEO_SUFFIXES, Path(path.name))]
    depth = len(path.parts)
    if inside := [
        Item(str(file), False, Path(*file.parts[depth:])) for file in folders.walk(path, *IMAGE_SUFFIXES)
    ]:
        return inside
    _count_unreadable(path, folders)
    raise AnchorkitError(
        "this folder has no images that can be read",
        f"Give {READABLE_FORMATS} files; name videos one by one.",
        path,
    )


def _drawn(items: Sequence[Item], out: Path) -> list[Path]:
    """Return `out` if it names a picture or a video, and else a file for each item in that folder."""
    from anchorkit.media.recording import VIDEO_FORMATS

    if out.suffix.lower() in (*_PICTURE_SUFFIXES, *VIDEO_FORMATS) and not out.is_dir():
        if len(items) > 1:
            raise AnchorkitError(f"one file cannot hold {len(items):,} pictures", "Give --out a folder.", out)
        if items[0].is_video != (out.suffix.lower() in VIDEO_FORMATS):
            kind, suffix = ("a video", ".mp4") if items[0].is_video else ("an image", ".jpg")
            raise AnchorkitError(
                f"{shown(items[0].source)} is {kind}", f"Give --out a name like out{suffix}.", out
            )
        return [out]
    if out.is_file() or (out.suffix[1:2].isalpha() and not out.is_dir()):
        remedy = "Give --out a folder, the name of a picture or video, or a .json or .jsonl file."
        raise AnchorkitError("this kind of file cannot be written", remedy, out)
    paths = []
    copies: dict[str, int] = {}
    for item in items:
        writable, usual = (VIDEO_FORMATS, ".mp4") if item.is_video else (_PICTURE_SUFFIXES, ".jpg")
        path = wanted = out / (item.name if item.name.suffix.lower() in writable else f"{item.name}{usual}")
        while str(path).lower() in copies:  # sources of one name from different folders
            copies[str(wanted).lower()] += 1
            path = wanted.with_stem(f"{wanted.stem}-{copies[str(wanted).lower()]}")
        copies[str(path).lower()] = 1
        paths.append(path)
    return paths
