"""Frames to a video file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import cv2

from anchorkit.errors import AnchorkitError
from anchorkit.files import staged
from anchorkit.geometry import Pixels, Size
from anchorkit.media.encoders import Encoder, OpenCvEncoder, for_browsers
from anchorkit.media.images import check_side, size_of


class VideoFormat(NamedTuple):
    open: Callable[[Path, float, Size], Encoder]
    longest_side: int


VIDEO_FORMATS = {
    ".mp4": VideoFormat(for_browsers, 16_384),
    ".webm": VideoFormat(partial(OpenCvEncoder, "VP80"), 16_383),
    ".mov": VideoFormat(partial(OpenCvEncoder, "mp4v"), 8_191),
    ".mkv": VideoFormat(partial(OpenCvEncoder, "mp4v"), 8_191),
    ".avi": VideoFormat(partial(OpenCvEncoder, "MJPG"), 65_500),
}


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[Pixels], None]]:
    """Gives a function that adds an RGB frame. The file appears when the block ends, if it has any.

    The suffix of `path` chooses the codec, and `rate` is in frames a second. Every frame takes the size of
    the first, less any odd row or column.
    """
    video_format = VIDEO_FORMATS[path.suffix.lower()]
    encoder: Encoder | None = None
    size = Size(0, 0)
    written = 0

    def add(image: Pixels) -> None:
        nonlocal encoder, size, written
        even_size = Size(*(max(2, side - side % 2) for side in size_of(image)))
        if encoder is None:
            size = even_size
            check_side(size, video_format.longest_side, path.suffix, "Save it as .avi, or shrink the video.")
            encoder = video_format.open(temporary.absolute(), rate, size)
        image = image[: even_size.height, : even_size.width]
        encoder.add(image if size_of(image) == size else cast(Pixels, cv2.resize(image, size)))
        written += 1

    with staged(path) as temporary:
        try:
            yield add
        except BaseException:
            if encoder:
                with suppress(OSError):  # the first error is the cause
                    encoder.close()
            raise
        if encoder:
            encoder.close()
        if not 0 < written <= _packet_count(temporary):  # OpenCV does not report a failed write
            raise AnchorkitError("the video cannot be written", "Check its folder and the free space.", path)


def _packet_count(path: Path) -> int:
    """The number of frames in a video file, counted without decoding them."""
    packets = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    count = sum(iter(packets.grab, False))
    packets.release()
    return count
