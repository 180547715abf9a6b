"""Detection over images and videos, with reading, inference and drawing overlapped."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby, islice, takewhile
from pathlib import Path
from threading import Event
from typing import NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.files import write_file
from anchorkit.geometry import Detections, Pixels, Size
from anchorkit.inference.detector import Detector
from anchorkit.media.images import encode_image, read_image, size_of
from anchorkit.media.video import Frame, Video, video_writer
from anchorkit.workflows.detect_plan import Item

_FEW = 8  # images that do not repay a second set of threads


class Result(NamedTuple):
    """`done` is the share of its video, or of its run of images; 0 if that has no known end."""

    source: str
    size: Size
    found: Detections
    done: float
    frame: int | None = None
    seconds: float = 0

    def json_line(self, names: Sequence[str]) -> str:
        found = self.found
        detections = [
            {"box": box, "score": round(score, 6), "class_id": class_id, "name": names[class_id]}
            for box, score, class_id in zip(
                found.xyxy.round(2).tolist(), found.scores.tolist(), found.class_ids.tolist(), strict=True
            )
        ]
        when = {} if self.frame is None else {"frame": self.frame, "time": round(self.seconds, 3)}
        return json.dumps({"source": self.source, **when, **self.size._asdict(), "detections": detections})


def detect_all(
    detector: Detector, items: Sequence[Item], stop: Event, *, every: int = 1, max_frames: int | None = None
) -> Generator[Result | AnchorkitError, None, None]:
    """A result for each image and frame, in order, or why a source failed. `stop` ends them cleanly."""
    for is_video, run in groupby(items, lambda item: item.is_video):
        if not is_video:
            yield from _in_images(detector, list(run), stop)
            continue
        for item in takewhile(lambda _: not stop.is_set(), run):
            try:
                yield from _in_video(detector, item, stop, every, max_frames)
            except AnchorkitError as error:
                yield error


def _in_images(detector: Detector, items: Sequence[Item], stop: Event) -> Iterator[Result | AnchorkitError]:
    def work(detector: Detector, number: int) -> Result | AnchorkitError:
        item = items[number]
        try:
            image = read_image(Path(item.source))
            found = detector(image)
        except AnchorkitError as error:
            return error
        if item.drawn:
            write_file(item.drawn, encode_image(_drawn(image, found, detector), item.drawn.suffix))
        return Result(item.source, size_of(image), found, (number + 1) / len(items))

    numbers = takewhile(lambda _: not stop.is_set(), range(len(items)))
    return detector.each(work, numbers, at_once=len(items) > _FEW)


def _in_video(detector: Detector, item: Item, stop: Event, every: int, most: int | None) -> Iterator[Result]:
    def work(detector: Detector, frame: Frame) -> tuple[Result, Pixels | None]:
        found = detector(frame.bgr, bgr=True)
        done = min(1, (frame.index + 1) / length) if length else 0
        result = Result(video.name, size_of(frame.bgr), found, done, frame.index, frame.seconds)
        return result, _drawn(frame.image, found, detector) if item.drawn else None

    video = Video(item.source)
    length = min(filter(None, (video.length, (most or 0) * every)), default=0)
    frames = takewhile(lambda frame: not (frame.index and stop.is_set()), islice(video.frames(every), most))
    rate, written, fault = video.rate / every, 0, None
    with video_writer(item.drawn, rate) if item.drawn else nullcontext() as add:
        try:
            for result, picture in detector.each(work, frames, at_once=not video.live):
                if add and picture is not None:
                    # A live source that is slower than it says still plays at its true speed.
                    due = max(written + 1, int(result.seconds * rate) if video.endless else 0)
                    for _ in range(due - written):
                        add(picture)
                    written = due
                yield result
        except AnchorkitError as error:  # what came before is kept
            if not written:
                raise
            fault = error
    if fault:
        raise fault


def _drawn(image: Pixels, found: Detections, detector: Detector) -> Pixels:
    from anchorkit.media.draw import draw_detections

    return draw_detections(image, found, detector.names)
