"""Timing a model on this machine, stage by stage and runtime by runtime."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from anchorkit.backends.runtimes import available, pick
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike
from anchorkit.geometry import Size
from anchorkit.inference.detector import Detector
from anchorkit.inference.loading import ModelLike
from anchorkit.inference.timing import median_seconds
from anchorkit.media.images import encode_image, read_image, size_of

_PHOTO = Size(768, 576)


class Timing(NamedTuple):
    """Medians for one image, in milliseconds. `total` leaves out `read`. The last is for many files."""

    runtime: str
    start_seconds: float
    read: float
    resize: float
    network: float
    select: float
    total: float
    images_per_second: float


class Bench(NamedTuple):
    """`detector` is the last that was timed, and `default` the runtime that a long job would get."""

    timings: list[Timing]
    detector: Detector
    image: Size
    default: str


def bench(
    model: ModelLike,
    *,
    image: PathLike | None = None,
    runtime: str | None = None,
    seconds: float = 3,
    **options: Any,
) -> Bench:
    """Time every available runtime, or one, for about `seconds` each. Other keywords are `Detector`'s."""
    if not 0.01 <= seconds <= 3600:
        raise AnchorkitError(f"seconds is {seconds}", "Give from 0.01 to 3600.")
    timings: list[Timing] = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(image) if image else _generated(Path(scratch, "photo.jpg"))
        size = size_of(read_image(path))
        for name in [runtime] if runtime else available():
            started = time.perf_counter()
            try:
                detector = Detector(model, runtime=name, **options)
            except AnchorkitError as error:
                if not timings:
                    raise
                notices.warning(f"Left out {name}: {error.message}.")
                continue
            timings.append(_timed(detector, time.perf_counter() - started, path, seconds))
    return Bench(timings, detector, size, pick("auto", detector.network, detector.precision, None))


def _timed(detector: Detector, start_seconds: float, path: Path, seconds: float) -> Timing:
    image = read_image(path)
    pixels = detector.prepare(image)
    select = partial(detector.select, detector.run(pixels), size_of(image), detector.selection)
    read, resize, selecting = median_seconds(
        [partial(read_image, path), partial(detector.prepare, image), select], seconds / 20
    )
    network, total = median_seconds([partial(detector.run, pixels), partial(detector, image)], seconds / 4)
    detector.batch(iter([image] * detector.threads))
    count, started = max(4 * detector.threads, int(seconds / 3 / (read + total))), time.perf_counter()
    detector.batch([path] * count)
    stages = (1000 * one for one in (read, resize, network, selecting, total))
    return Timing._make([detector.runtime, start_seconds, *stages, count / (time.perf_counter() - started)])


def _generated(path: Path) -> Path:
    """Blotches with some grain, which take about as long to decode as a photograph."""
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.uniform(20, 235, (24, 32, 3)), _PHOTO)
    path.write_bytes(
        encode_image((smooth + rng.uniform(-6, 6, (*smooth.shape[:2], 1))).astype(np.uint8), ".jpg")
    )
    return path
