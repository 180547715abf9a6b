"""Frames from a video file, a camera or a stream."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import cast

import cv2

from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import MEGABYTE
from anchorkit.geometry import Pixels
from anchorkit.media.addresses import VideoLike, is_live, is_served_file, is_stream, missing, shown
from anchorkit.media.headers import MAX_IMAGE_PIXELS
from anchorkit.media.images import to_channels
from anchorkit.media.live import ReadAhead
from anchorkit.media.numbering import FrameNumbering

_PATIENCE_MS = 10_000
_USUAL_RATE = 30.0
_BACKLOG_BYTES = 256 * MEGABYTE  # of a live source's frames, when all are kept
# OpenCV reports a damaged packet and the end of a video alike, so only a run of failed reads is the end.
_FEWEST_RETRIES = 1000
_MOST_RETRIES = 100_000


@dataclass(frozen=True)
class Frame:
    """One picture of a video.

    `index` counts from 0 and includes frames that were skipped, dropped or lost. `seconds` is the time in a
    file; for a live source, it is when the frame arrived, counted from the first.
    """

    index: int
    seconds: float
    bgr: Pixels

    @property
    def image(self) -> Pixels:
        """The picture in RGB."""
        return to_channels(self.bgr, 3, bgr=True)


class Video:
    """An open video file, camera or stream, which messages call `name`.

    `length` is the number of frames that it states, or 0. It is `endless` if it makes its frames in real
    time, as a camera does and a file on a server does not.
    """

    def __init__(self, source: VideoLike, name: str | None = None) -> None:
        self.name = name or shown(source)
        live = is_live(source)
        if not live and not Path(str(source)).is_file():
            raise missing(str(source), "Check the path.")
        # FFmpeg would take a relative name with a colon for a protocol.
        self._location = str(source) if live else str(Path(str(source)).absolute())
        is_camera = live and not is_stream(source)
        self._capture = _open_camera(self._location) if is_camera else _open_with_ffmpeg(self._location)
        if not self._capture.isOpened():
            what = "camera" if is_camera else "stream" if live else "video"
            raise AnchorkitError(f"cannot open the {what} {self.name}", "Check that another player can.")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 has it off by default
        stated = self._capture.get
        if stated(cv2.CAP_PROP_FRAME_WIDTH) * stated(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_IMAGE_PIXELS:
            raise AnchorkitError(f"{self.name} is over {MAX_IMAGE_PIXELS // 10**6} megapixels", "Shrink it.")
        rate = stated(cv2.CAP_PROP_FPS)
        self.rate = rate if 0.01 <= rate <= 1000 else _USUAL_RATE
        length = stated(cv2.CAP_PROP_FRAME_COUNT)
        self.length = int(length) if math.isfinite(length) and length > 0 else 0
        motion_jpeg = stated(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
        self.endless = live and not (self.length or is_served_file(self._location, motion_jpeg=motion_jpeg))
        self._numbering = FrameNumbering(self._location, self.rate, self.length)

    def frames(self, every: int = 1, *, all_frames: bool = False) -> Generator[Frame, None, None]:
        """Yield each `every`th frame. The source is closed afterwards, so this works only once.

        An endless source gives its newest frame and drops those before it, unless `all_frames`.
        """
        if every < 1:
            raise AnchorkitError(f"every is {every}", "Give at least 1.")
        frames = self._decoded(every)
        return self._as_they_arrive(frames, all_frames) if self.endless else frames

    def require_whole(self) -> None:
        """Raise an error if damage has cost any frames so far."""
        if lost := self._numbering.lost:
            raise AnchorkitError(
                f"{self.name} is damaged or cut short, and lost {counted(lost, 'frame')}",
                "The other frames were read. Replace it with a whole copy to get them all.",
            )

    def _decoded(self, every: int) -> Generator[Frame, None, None]:
        index = -1
        first_arrival = None
        try:
            for failures in self._grabs():
                if self.endless:  # its stated rate and times are often made up
                    arrival = monotonic()
                    first_arrival = first_arrival or arrival
                    index += 1
                    seconds = arrival - first_arrival
                else:
                    if not self._numbering.advance(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, failures):
                        continue
                    index = self._numbering.index
                    seconds = self._numbering.seconds
                if index % every == 0 and (pixels := self._capture.retrieve()[1]) is not None:
                    yield Frame(index, seconds, cast(Pixels, pixels))
        finally:
            self._capture.release()
        if index < 0:
            raise AnchorkitError(f"{self.name} gives no frames", "Check that another player can show it.")
        self._numbering.finish()
        self.require_whole()

    def _grabs(self) -> Iterator[int]:
        """Grab each frame that can be decoded, and give the number of reads that failed just before it."""
        grabbed = failures = 0
        waiting_since = monotonic()
        while failures < min(_FEWEST_RETRIES + max(0, self.length - grabbed), _MOST_RETRIES):
            if self._capture.grab():
                yield failures
                grabbed += 1
                failures = 0
                waiting_since = monotonic()
            elif monotonic() - waiting_since > 0.9 * _PATIENCE_MS / 1000 and is_live(self._location):
                raise AnchorkitError(
                    f"{self.name} went silent after {counted(grabbed, 'frame')}", "Check the connection."
                )
            else:
                failures += 1

    def _as_they_arrive(
        self, frames: Generator[Frame, None, None], all_frames: bool
    ) -> Generator[Frame, None, None]:
        if (first := next(frames, None)) is None:
            return
        capacity = max(1, _BACKLOG_BYTES // first.bgr.nbytes) if all_frames else 1
        with closing(ReadAhead(frames, capacity, drop=not all_frames)) as ahead:
            try:
                yield first
                yield from ahead
            finally:
                if ahead.dropped:
                    notices.warning(
                        f"Dropped {counted(ahead.dropped, 'frame')} of {self.name} to keep up with it. "
                        "--all-frames keeps every frame, but falls behind."
                    )


def _open_camera(name: str) -> cv2.VideoCapture:
    return cv2.VideoCapture(int(name)) if name.lstrip("-").isdecimal() else cv2.VideoCapture(name)


def _open_with_ffmpeg(location: str) -> cv2.VideoCapture:
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _PATIENCE_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _PATIENCE_MS]
    is_avi_file = location.lower().endswith(".avi") and not is_stream(location)
    with _following_the_index() if is_avi_file else nullcontext():
        return cv2.VideoCapture(location, cv2.CAP_FFMPEG, timeouts)


@contextmanager
def _following_the_index() -> Iterator[None]:
    """Have FFmpeg find an AVI's frames by its index, or every frame after damage would be misnumbered.

    OpenCV takes FFmpeg's options only from the environment.
    """
    variable = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
    before = os.environ.get(variable)
    os.environ[variable] = "|".join(filter(None, ("fflags;+sortdts", before)))
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(variable, None)
        else:
            os.environ[variable] = before
