"""Frames from a video file, a camera or a stream, and frames to a video file."""

import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from time import monotonic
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
_PATIENCE_MS = 10_000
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
    """Its name for results and messages. Of a stream's address, it has only what can hold no secret."""
    if not (scheme := _STREAM.match(text := str(source))):
        return text
    authority, rest = re.split(r"(?=[/?#]|\Z)", text[scheme.end() :], maxsplit=1)
    if "@" in rest and ":" in authority.rpartition("@")[2]:  # the authority may end inside a password
        return f"{scheme[0]}…"
    path = re.split("[?#]", rest)[0]
    plain = re.fullmatch(r"[\w/.-]*", path) and not scheme[0].lower().startswith("rtmp")  # its path is a key
    return scheme[0] + authority.rpartition("@")[2] + (path if plain else "/…")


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

    @property
    def endless(self) -> bool:
        """Such a source's stated rate is often made up, so its frames are timed as they arrive."""
        return self.live and not self.length

    def frames(self, every: int = 1) -> Iterator[Frame]:
        """Each `every`th frame, once: the source is closed afterwards."""
        if every < 1:
            raise AnchorkitError(f"every is {every}", "Give at least 1.")
        first = None
        try:
            for index in count():
                asked, grabbed, now = monotonic(), self._capture.grab(), monotonic()
                if not grabbed:
                    break
                first = first or now
                if index % every == 0 and (frame := self._capture.retrieve()[1]) is not None:
                    stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 or index / self.rate
                    yield Frame(index, now - first if self.endless else stamp, cast(Pixels, frame))
        finally:
            self._capture.release()
        if self.live and now - asked > 0.9 * _PATIENCE_MS / 1000:
            raise AnchorkitError(f"{self.name} went silent after {index:,} frames", "Check the connection.")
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
    failure = AnchorkitError("the video cannot be written", "Check its folder and the free space.", path)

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
        # OpenCV does not report a failed write, so count what is there, without decoding it.
        packets = cv2.VideoCapture(os.fspath(temporary.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        held = sum(iter(packets.grab, False))
        packets.release()
        if not 0 < written <= held:
            raise failure
