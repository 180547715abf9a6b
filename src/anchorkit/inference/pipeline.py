"""Detection over images and videos, with reading, inference and drawing overlapped."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from itertools import groupby, islice, takewhile
from pathlib import Path
from threading import Event
from time import monotonic
from typing import NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.files import staged, write_file
from anchorkit.geometry import Detections, Pixels, Size
from anchorkit.inference.detector import Detector
from anchorkit.inference.options import FrameOptions
from anchorkit.inference.sources import Item
from anchorkit.media.image_like import rgb_pixels
from anchorkit.media.images import encode_image, size_of

_FEW = 8  # images that do not repay a second set of threads
_PADDING_SECONDS = 0.2  # the longest that repeating a frame may hold up a live source


class Result(NamedTuple):
    """The detections in one image or frame.

    `done` is the finished share of its video or of its run of images. It is 0 if that has no known end.
    """

    source: str
    size: Size
    found: Detections
    done: float
    frame: int | None = None
    seconds: float = 0

    def json_line(self) -> str:
        detections = self.found.to_dicts()
        when = {} if self.frame is None else {"frame": self.frame, "time": round(self.seconds, 3)}
        return json.dumps({"source": self.source, **when, **self.size._asdict(), "detections": detections})


@contextmanager
def results_file(path: Path) -> Iterator[Callable[[str], None]]:
    """Give a function that saves a `json_line`: in one array if the file is `.json`, else as a line."""
    is_array = path.suffix.lower() == ".json"
    separator = "\n"

    def save(line: str) -> None:
        nonlocal separator
        file.write(separator + line if is_array else line + "\n")
        separator = ",\n"

    with staged(path) as temporary, temporary.open("w") as file:
        file.write("[" if is_array else "")
        yield save
        file.write("\n]\n" if is_array else "")


def detect_all(
    detector: Detector, items: Sequence[Item], stop: Event, sampling: FrameOptions
) -> Generator[Result | AnchorkitError, None, None]:
    """Yield a result for each image and frame, in order, or a source's error. `stop` ends them cleanly."""
    for is_video, run in groupby(items, lambda item: item.is_video):
        if not is_video:
            yield from _in_images(detector, list(run), stop)
            continue
        for item in takewhile(lambda _: not stop.is_set(), run):
            try:
                yield from _in_video(detector, item, stop, sampling)
            except AnchorkitError as error:
                yield error


def _in_images(detector: Detector, items: Sequence[Item], stop: Event) -> Iterator[Result | AnchorkitError]:
    def work(detector: Detector, number: int) -> Result | AnchorkitError:
        item = items[number]
        try:
            image = detector.read(item.source)
            found = detector.detect(image, detector.selection)
            canvas = rgb_pixels(image) if item.drawn else None
        except AnchorkitError as error:
            return error
        if item.drawn and canvas is not None:
            try:
                content = encode_image(_drawn(canvas, found), item.drawn.suffix)
            except AnchorkitError as error:
                return AnchorkitError(error.message, error.remedy, item.drawn)
            write_file(item.drawn, content)
        return Result(item.source, image.source, found, (number + 1) / len(items))

    numbers = takewhile(lambda _: not stop.is_set(), range(len(items)))
    return detector.each(work, numbers, at_once=len(items) > _FEW)


def _in_video(detector: Detector, item: Item, stop: Event, sampling: FrameOptions) -> Iterator[Result]:
    from anchorkit.media.recording import video_writer  # A photo starts sooner without these.
    from anchorkit.media.video import Frame, Video

    def work(detector: Detector, frame: Frame) -> tuple[Result, Pixels | None]:
        found = detector.detect(detector.read(frame.bgr, bgr=True), detector.selection)
        done = min(1, (frame.index + 1) / length) if length else 0
        result = Result(video.name, size_of(frame.bgr), found, done, frame.index, frame.seconds)
        return result, _drawn(frame.bgr, found, bgr=True) if item.drawn else None

    video = Video(item.source, item.label)
    frames_wanted = (sampling.max_frames or 0) * sampling.every
    length = min(filter(None, (video.length, frames_wanted)), default=0)
    rate = video.rate / sampling.every
    written = 0
    fault = None
    with (
        closing(video.frames(sampling.every, all_frames=sampling.all_frames)) as frames,
        video_writer(item.drawn, rate, bgr=True) if item.drawn else nullcontext() as add,
    ):
        taken = _until(stop, islice(frames, sampling.max_frames))
        try:
            for result, picture in detector.each(work, taken, at_once=not video.endless):
                if add and picture is not None:
                    # A picture is repeated for frames that were dropped or lost, to keep the true speed.
                    index = result.frame or 0
                    place = int(result.seconds * rate) if video.endless else index // sampling.every
                    written += _add_copies(add, picture, place + 1 - written, hurry=video.endless)
                yield result
            video.require_whole()
        except AnchorkitError as error:  # what came before is kept
            if not written:
                raise
            fault = error
    if fault:
        raise fault


def _until[T](stop: Event, frames: Iterator[T]) -> Iterator[T]:
    """Yield the frames until `stop` is set, but at least one, so that a drawn video is never empty."""
    for frame in frames:
        yield frame
        if stop.is_set():
            return


def _add_copies(add: Callable[[Pixels], None], picture: Pixels, wanted: int, *, hurry: bool) -> int:
    """Add the picture `wanted` times, or fewer in a `hurry`, but at least once. Return how many."""
    deadline = monotonic() + _PADDING_SECONDS
    add(picture)
    added = 1
    while added < wanted and not (hurry and monotonic() > deadline):
        add(picture)
        added += 1
    return added


def _drawn(image: Pixels, found: Detections, *, bgr: bool = False) -> Pixels:
    """Draw on the image itself, which nothing else will read."""
    from anchorkit.media.draw import draw_on

    canvas = image if image.flags.writeable else image.copy()
    draw_on(canvas, found, found.names, bgr=bgr)
    return canvas
