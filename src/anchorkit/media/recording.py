"""Writing frames to a video file, with an encoder that its suffix chooses."""

import io
import os
import shutil
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import cv2
import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.files import staged
from anchorkit.geometry import Pixels, Size
from anchorkit.media.images import check_side, size_of, to_channels
from anchorkit.process import usable_cpus, without_stderr

_H264_OPTIONS = {"libx264": ("-preset", "ultrafast", "-crf", "23"), "libopenh264": ("-b:v", "8M")}
_AV1_GROUP_PIXELS = 24_000_000  # a group of frames is held in memory until it is encoded
_AV1_GROUP_FRAMES = 60


class Encoder(Protocol):
    """Takes BGR frames of one size through `add`, and finishes its file in `close`.

    Either method raises `OSError` if it knows that the file cannot be written.
    """

    def add(self, image: Pixels) -> None: ...

    def close(self) -> None: ...


def for_browsers(path: Path, rate: float, size: Size) -> Encoder:
    """Open an MP4 encoder: H.264 if the user has an `ffmpeg` that can write it, and otherwise AV1."""
    if program := shutil.which("ffmpeg"):
        with suppress(OSError):
            listed = subprocess.run([program, "-encoders"], capture_output=True, check=False).stdout.split()
            for codec in _H264_OPTIONS:
                if codec.encode() in listed:
                    return FfmpegEncoder(program, codec, path, rate, size)
    return Av1Encoder(path, rate, size)


class OpenCvEncoder:
    """Encodes with the codec that `fourcc` names."""

    def __init__(self, fourcc: str, path: Path, rate: float, size: Size) -> None:
        self._writer = _open_writer(fourcc, path, rate, size)

    def add(self, image: Pixels) -> None:
        self._writer.write(image)

    def close(self) -> None:
        self._writer.release()


class FfmpegEncoder:
    """Pipes frames to the `ffmpeg` program."""

    def __init__(self, program: str, codec: str, path: Path, rate: float, size: Size) -> None:
        source = ["-f", "rawvideo", "-pix_fmt", "yuv420p", "-s", str(size), "-r", str(rate)]
        source += ["-colorspace", "smpte170m"]  # OpenCV converts so, but players assume otherwise for HD
        target = ["-c:v", codec, *_H264_OPTIONS[codec], "-movflags", "+faststart"]
        self._process = subprocess.Popen(
            [program, *source, "-i", "-", *target, "-y", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # after Ctrl-C it must still take the frames in hand
        )

    def add(self, image: Pixels) -> None:
        assert self._process.stdin
        self._process.stdin.write(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420).data)

    def close(self) -> None:
        try:
            self._process.communicate()
        finally:
            self._process.kill()  # after a second Ctrl-C, it must not outlive us
            self._process.wait()
        if self._process.returncode:
            raise OSError(0, "ffmpeg failed")


class Av1Encoder:
    """Encodes groups of frames with Pillow's AV1 encoder, on a thread, and has OpenCV pack them as MP4."""

    def __init__(self, path: Path, rate: float, size: Size) -> None:
        self._group_length = min(max(2, _AV1_GROUP_PIXELS // (size.width * size.height)), _AV1_GROUP_FRAMES)
        packets_only = [cv2.VIDEOWRITER_PROP_RAW_VIDEO, 1]
        key_frames = [cv2.VIDEOWRITER_PROP_KEY_INTERVAL, self._group_length]
        self._writer = _open_writer("av01", path, rate, size, packets_only + key_frames)
        self._group: list[Pixels] = []
        self._pool = ThreadPoolExecutor(1)
        self._encoding: Future[None] | None = None

    def add(self, image: Pixels) -> None:
        self._group.append(to_channels(image, 3, bgr=True))
        if len(self._group) == self._group_length:
            self._wait()
            self._encoding = self._pool.submit(self._write, self._group)
            self._group = []

    def close(self) -> None:
        try:
            self._wait()
            if self._group:
                self._write(self._group)
        finally:
            self._pool.shutdown()
            self._writer.release()

    def _wait(self) -> None:
        if self._encoding:
            self._encoding.result()

    def _write(self, group: Sequence[Pixels]) -> None:
        for packet in _av1_packets(group):
            self._writer.write(np.frombuffer(packet, np.uint8)[None])


def _av1_packets(frames: Sequence[Pixels]) -> Iterator[bytes]:
    """Return a packet for each frame, taken from an animated AVIF. The first is a key frame."""
    from PIL import Image

    first, *rest = map(Image.fromarray, frames)
    file = io.BytesIO()
    first.save(
        file,
        "AVIF",
        save_all=True,
        append_images=rest or [first],  # a lone frame would be saved as a still picture
        duration=33,
        quality=75,
        codec="aom",
        speed=10,
        advanced={"cpu-used": "11"},  # libaom's fastest setting, which `speed` does not reach
        range="limited",
        max_threads=usable_cpus(),
    )
    content = file.getvalue()
    # The `stsz` box lists the packets' sizes after three other fields. The packets end the file.
    sizes = struct.unpack_from(f">{max(2, len(frames))}I", content, content.index(b"stsz") + 16)
    file.seek(-sum(sizes), os.SEEK_END)
    return (file.read(size) for size in sizes[: len(frames)])


def _open_writer(
    fourcc: str, path: Path, rate: float, size: Size, options: Sequence[int] = ()
) -> cv2.VideoWriter:
    with without_stderr():  # For WebM, OpenCV complains of a codec's tag, whatever its log level.
        writer = cv2.VideoWriter(
            str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*fourcc), rate, size, options
        )
    if not writer.isOpened():
        raise OSError(0, "the encoder did not start")
    return writer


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
def video_writer(path: Path, rate: float, *, bgr: bool = False) -> Iterator[Callable[[Pixels], None]]:
    """Give a function that adds an RGB or `bgr` frame. The file appears when the block ends, if it has any.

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
        image = image if bgr else cast(Pixels, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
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
    """Count the frames in a video file, without decoding them."""
    packets = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    count = sum(iter(packets.grab, False))
    packets.release()
    return count
