"""A model's labels for images and for the distinct frames of videos."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anchorkit.data import Dataset, ImageEntry
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Detections, Ints, Size
from anchorkit.geometry.detections import concatenate
from anchorkit.inference.detector import Detector
from anchorkit.media.image_like import Decoded
from anchorkit.media.images import encode_image
from anchorkit.media.likeness import is_same_view, thumbnail
from anchorkit.progress import tracked

if TYPE_CHECKING:
    from anchorkit.media.video import Frame


class Labelled(NamedTuple):
    """An image with its detections."""

    path: Path
    size: Size
    found: Detections


def label_images(detector: Detector, paths: Sequence[Path]) -> Iterator[Labelled | AnchorkitError]:
    """Yield each image's labels, or its error."""

    def work(worker: Detector, path: Path) -> Labelled | AnchorkitError:
        try:
            return _labelled(worker, path, worker.read(path))
        except AnchorkitError as error:
            return error

    return tracked(detector.each(work, paths), "labelling", slow=True, total=len(paths))


def label_video(
    detector: Detector, path: Path, folder: Path, *, every: int, all_frames: bool
) -> Iterator[Labelled | AnchorkitError | None]:
    """Save a video's frames in `folder`, and yield their labels, and last any error.

    Unless `all_frames`, a frame that is nearly the same as the last one kept is dropped, and gives None.
    """
    from anchorkit.media.video import Video

    def distinct(frames: Iterator["Frame"]) -> Iterator["Frame | None"]:
        last = None
        for frame in frames:
            view = thumbnail(frame.bgr)
            if all_frames or last is None or not is_same_view(last, view):
                last = view
                yield frame
            else:
                yield None

    def work(worker: Detector, frame: "Frame | None") -> Labelled | None:
        if frame is None:
            return None
        image = frame.image
        saved = folder / f"{path.stem[:200]}-{frame.index:06}.jpg"
        saved.write_bytes(encode_image(image, ".jpg"))
        return _labelled(worker, saved, worker.read(image))

    try:
        video = Video(path)
        with closing(video.frames(every)) as frames:
            total = -(-video.length // every)
            yield from tracked(detector.each(work, distinct(frames)), "labelling", slow=True, total=total)
    except AnchorkitError as error:
        yield error


def as_dataset(
    images: Sequence[Labelled], names: Sequence[str], class_ids: Ints
) -> tuple[Dataset, Detections]:
    """Return the images as a dataset of the classes `names`, and all their boxes in its order.

    `class_ids` gives each of the detector's classes its place among `names`.
    """
    found = concatenate([image.found for image in images])
    unflagged = np.zeros(len(found), bool)
    dataset = Dataset(
        names=tuple(names),
        images=tuple(ImageEntry(image.path.name, image.path, image.path) for image in images),
        sizes=np.array([image.size for image in images]),
        faulty=np.zeros(len(images), bool),
        xyxy=found.xyxy,
        class_ids=class_ids[found.class_ids],
        image_ids=np.repeat(np.arange(len(images)), [len(image.found) for image in images]),
        lines=np.zeros(len(found), np.int64),
        difficult=unflagged,
        crowd=unflagged,
        redundant=unflagged,
    )
    return dataset, found


def _labelled(detector: Detector, path: Path, image: Decoded) -> Labelled:
    return Labelled(path, image.source, detector.detect(image, detector.selection))
