"""Detection over files and folders, and where its results go."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from anchorkit.data.folders import Folders
from anchorkit.errors import AnchorkitError
from anchorkit.files import check_free
from anchorkit.geometry import Detections, Size
from anchorkit.media.headers import IMAGE_SUFFIXES

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def find_images(sources: Iterable[Path]) -> dict[Path, Path]:
    """Each image once, in order, with its path below the folder that was named."""
    images = {}
    for source in sources:
        if not source.exists():
            raise AnchorkitError("no such file or folder", "Give images, or folders of them.", source)
        if not source.is_dir():
            images[source] = Path(source.name)
        elif inside := list(Folders().walk(source, *IMAGE_SUFFIXES)):
            images.update({path: path.relative_to(source) for path in inside})
        else:
            raise AnchorkitError(
                "this folder has no images", "Give JPEG, PNG, BMP, TIFF or WebP files.", source
            )
    return images


def picture_paths(images: dict[Path, Path], out: Path, overwrite: bool) -> dict[Path, Path]:
    """Where each image's drawn copy goes: `out` if it names a picture, else a file in that folder."""
    if out.suffix.lower() in _PICTURE_SUFFIXES and not out.is_dir():
        if len(images) > 1:
            raise AnchorkitError(
                f"one file cannot hold {len(images):,} pictures", "Give --out a folder.", out
            )
        paths = dict.fromkeys(images, out)
    elif out.is_file() or (out.suffix[1:2].isalpha() and not out.is_dir()):
        raise AnchorkitError(
            "this kind of file cannot be written",
            "Give --out a folder, a picture's name or a .jsonl file.",
            out,
        )
    else:
        paths, taken = {}, set()
        for image, name in images.items():
            wanted = out / (name if name.suffix.lower() in _PICTURE_SUFFIXES else f"{name}.jpg")
            path, copies = wanted, 1
            while str(path).lower() in taken:  # images of one name from different folders
                copies += 1
                path = wanted.with_stem(f"{wanted.stem}-{copies}")
            taken.add(str(path).lower())
            paths[image] = path
    sources = {image.resolve() for image in images}
    for path in paths.values():
        if path.resolve() in sources:
            raise AnchorkitError("this would draw over a source image", "Choose another --out.", path)
        check_free(path, overwrite)
    return paths


def json_line(source: Path, size: Size, found: Detections, names: Sequence[str]) -> str:
    detections = [
        {"box": box, "score": round(score, 6), "class_id": class_id, "name": names[class_id]}
        for box, score, class_id in zip(
            found.xyxy.round(2).tolist(), found.scores.tolist(), found.class_ids.tolist(), strict=True
        )
    ]
    return json.dumps(
        {"source": str(source), "width": size.width, "height": size.height, "detections": detections}
    )
