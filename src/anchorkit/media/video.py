"""Frames from a video file, a camera or a stream, and frames to a video file."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import cast

import cv2

from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike, staged
from anchorkit.geometry import Pixels, Size
from anchorkit.media.headers import MAX_IMAGE_PIXELS
from anchorkit.media.images import size_of, to_channels

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}  # that we write
VIDEO_SUFFIXES = (
    *CODECS,
    ".m4v",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".ts",
    ".mts",
    ".3gp",
    ".ogv",
    ".gif",
    ".h264",
    ".mjpeg",
)
_STREAM = re.compile(r"(?i)(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://")
_PATIENCE_MS = 20_000
_USUAL_RATE = 30.0

VideoLike = PathLike | int


def is_live(source: VideoLike) -> bool:
    """Whether it names a camera or a stream. A file that exists is a file, whatever its name."""
    text = str(source)
    named = re.fullmatch(r"\d{1,2}", text) and not Path(text).exists()
    return isinstance(source, int) or bool(
        named or _STREAM.match(text) or re.fullmatch(r"/dev/video\d+", text)
    )


def shown(source: VideoLike) -> str:
    """Its name for results and messages: a stream's has no password, and no query, which may hold one."""
    text = str(source)
    return re.sub(r"(?s)(?<=://).*@", "", text).partition("?")[0] if _STREAM.match(text) else text


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float
    bgr: Pixels

    @property
    def image(self) -> Pixels:
        """In RGB."""
        return to_channels(self.bgr, 3, bgr=True)


class Video:
    """`length` is the number of frames that a file states; 0 if it is not known."""

    def __init__(self, source: VideoLike) -> None:
        self.name, self.live = shown(source), is_live(source)
        text = str(source)
        if not self.live and not Path(text).is_file():
            raise AnchorkitError("no such file", "Check the path.", Path(text))
        if _STREAM.match(text) or not self.live:
            patience = [
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
                _PATIENCE_MS,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC,
                _PATIENCE_MS,
            ]
            # FFmpeg would take a relative name with a colon for a protocol.
            self._capture = cv2.VideoCapture(
                text if self.live else str(Path(text).absolute()), cv2.CAP_FFMPEG, patience
            )
        else:
            self._capture = (
                cv2.VideoCapture(int(text)) if text.lstrip("-").isdecimal() else cv2.VideoCapture(text)
            )
            self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a slow reader gets fresh frames, not old ones
        if not self._capture.isOpened():
            what = "stream" if _STREAM.match(text) else "camera" if self.live else "video"
            raise AnchorkitError(f"cannot open the {what} {self.name}", "Check that another player can.")
        rate, length = self._capture.get(cv2.CAP_PROP_FPS), self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.rate = rate if 0.01 <= rate <= 1000 else _USUAL_RATE
        self.length = int(length) if math.isfinite(length) and length > 0 else 0
        if (
            self._capture.get(cv2.CAP_PROP_FRAME_WIDTH) * self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
            > MAX_IMAGE_PIXELS
        ):
            raise AnchorkitError(f"{self.name} is over {MAX_IMAGE_PIXELS // 10**6} megapixels", "Shrink it.")

    def frames(self, every: int = 1) -> Iterator[Frame]:
        """Each `every`th frame, once: the source is closed afterwards."""
        if every < 1:
            raise AnchorkitError(f"every is {every}", "Give at least 1.")
        try:
            for index in count():
                if not self._capture.grab():
                    break
                if index % every == 0 and (frame := self._capture.retrieve()[1]) is not None:
                    stamp = 0 if self.live else self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    yield Frame(index, stamp if stamp > 0 else index / self.rate, cast(Pixels, frame))
        finally:
            self._capture.release()
        if not index:
            raise AnchorkitError(f"{self.name} gives no frames", "Check that another player can show it.")
        if index < 0.95 * self.length - 1:  # some files' lengths are only estimates
            notices.warning(
                f"{self.name} ended after {index:,} of its {self.length:,} frames. It may be damaged."
            )


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[Pixels], None]]:
    """Gives a function that adds an RGB frame. The file appears when the block ends, if it has any."""
    writer, size, written = cv2.VideoWriter(), Size(0, 0), 0
    failure = AnchorkitError(
        "the video cannot be written", "Check the free space, or try an .avi file.", path
    )

    def add(image: Pixels) -> None:
        nonlocal size, written
        if not written:
            size, codec = size_of(image), cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
            if not writer.open(os.fspath(temporary.absolute()), cv2.CAP_FFMPEG, codec, rate, size):
                raise failure
        writer.write(
            cv2.cvtColor(image if size_of(image) == size else cv2.resize(image, size), cv2.COLOR_RGB2BGR)
        )
        written += 1

    with staged(path) as temporary:
        try:
            yield add
        finally:
            writer.release()
        if not written or not cv2.VideoCapture(os.fspath(temporary.absolute()), cv2.CAP_FFMPEG).grab():
            raise failure  # OpenCV does not report a failed write
