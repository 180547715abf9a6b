"""Timing a model on this machine, stage by stage and runtime by runtime."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from anchorkit.backends.runtimes import MANY_IMAGES, available
from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Size
from anchorkit.inference.detector import Detector
from anchorkit.inference.measuring_options import BenchOptions
from anchorkit.inference.timing import median_seconds
from anchorkit.media.images import encode_image, read_image, size_of
from anchorkit.models import ModelLike, resolve_model
from anchorkit.options import documents

_PHOTO = Size(768, 576)


class Timing(NamedTuple):
    """One runtime's times.

    The stages, from `read` to `total`, are medians for one image in milliseconds, and `total` leaves out
    `read`. `images_per_second` is measured on many files at once.
    """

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


@documents(BenchOptions)
def bench(model: ModelLike, **options: Any) -> Bench:
    """Time each stage of detection, in every runtime that this machine has or in one.

    Args:
        model: A named model, a run folder, a cfg, an export or a `Model`.
        **options: The fields of `BenchOptions`, which include those of a `Detector`.

    Returns:
        The result, whose `timings` hold a `Timing` for each runtime.

    Example:
        >>> result = anchorkit.bench("runs/demo/run", runtime="onnxruntime", seconds=0.5)
        >>> [timing.runtime for timing in result.timings]
        ['onnxruntime']
    """
    chosen = BenchOptions.parse(**options)
    timings: list[Timing] = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(chosen.image) if chosen.image else _generated(Path(scratch, "photo.jpg"))
        size = size_of(read_image(path))
        one_runtime = resolve_model(model).is_device_file or chosen.precision.lower() != "float32"
        every = ["auto"] if one_runtime else available()
        for name in every if chosen.runtime == "all" else [chosen.runtime]:
            started = time.perf_counter()
            try:
                detector = Detector(model, **chosen.for_detector(runtime=name))
            except AnchorkitError as error:
                if not timings:
                    raise
                notices.warning(f"Left out {name}: {error.message}.")
                continue
            timings.append(_timed(detector, time.perf_counter() - started, path, chosen.seconds))
        started = time.perf_counter()
        for_long_job = Detector(model, images=MANY_IMAGES, **chosen.for_detector(runtime="auto"))
        if for_long_job.winograd and chosen.runtime == "all":
            timings.append(_timed(for_long_job, time.perf_counter() - started, path, chosen.seconds))
    return Bench(timings, detector, size, _name(for_long_job))


def _name(detector: Detector) -> str:
    return detector.runtime + "+winograd" * detector.winograd


def _timed(detector: Detector, start_seconds: float, path: Path, seconds: float) -> Timing:
    image = detector.read(path).pixels
    pixels = detector.prepare(image)
    select = partial(detector.select, detector.run(pixels), size_of(image), detector.selection)
    read, resize, selecting = median_seconds(
        [partial(detector.read, path), partial(detector.prepare, image), select], seconds / 20
    )
    network, total = median_seconds([partial(detector.run, pixels), partial(detector, image)], seconds / 4)
    detector.batch(iter([image] * detector.threads))
    count = max(4 * detector.threads, int(seconds / 3 / (read + total)))
    started = time.perf_counter()
    detector.batch([path] * count)
    stages = (1000 * one for one in (read, resize, network, selecting, total))
    return Timing._make([_name(detector), start_seconds, *stages, count / (time.perf_counter() - started)])


def _generated(path: Path) -> Path:
    """Write a JPEG of blotches and grain, which takes about as long to decode as a photograph."""
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.uniform(20, 235, (24, 32, 3)), _PHOTO)
    grain = rng.uniform(-6, 6, (*smooth.shape[:2], 1))
    path.write_bytes(encode_image((smooth + grain).astype(np.uint8), ".jpg"))
    return path
