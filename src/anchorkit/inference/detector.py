"""From pictures to their detections."""

import copy
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from anchorkit.backends.runtimes import RUNTIMES, Runner, open_runner, pick
from anchorkit.errors import AnchorkitError, choose
from anchorkit.files import PathLike
from anchorkit.geometry import Detections, Floats, Pixels, Size, SizeLike
from anchorkit.inference.candidates import RawDecoder, from_decoded
from anchorkit.inference.loading import ModelLike, load
from anchorkit.inference.selection import Selection
from anchorkit.inference.thinning import thin
from anchorkit.inference.tiling import Tiling
from anchorkit.media.images import RESAMPLERS, read_image, size_of, to_channels
from anchorkit.media.video import Frame, Video, VideoLike
from anchorkit.process import ordered_map, usable_cpus

ImageLike = PathLike | Pixels
T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS = 8  # more would only wait for Python's lock
_NOTHING = Detections(np.empty((0, 4)), np.empty(0, np.int64), np.empty(0, np.float32))


class Detector:
    """Finds objects with a run folder, a cfg, an exported `.onnx` or a loaded `Model`. Threads may share it.

    `weights`, `names`, `size` and `resize` override the model's own. Without `clip`, boxes may pass the
    image's edge, as Darknet's do. `images`, the size of the job, helps to choose the runtime. A `runner`
    stands in for the runtime, as PyTorch does during training.
    """

    def __init__(
        self,
        model: ModelLike,
        *,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        size: SizeLike | None = None,
        resize: str | None = None,
        resample: str = "opencv",
        threshold: float = Selection.threshold,
        iou: float = Selection.iou,
        max_detections: int | None = Selection.max_detections,
        clip: bool = True,
        tile: bool = False,
        tile_size: SizeLike | None = None,
        tile_overlap: float = Tiling.overlap,
        runtime: str = "auto",
        threads: int | None = None,
        images: int | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.selection, self._clip = Selection(threshold, iou, max_detections), clip
        resample = choose(resample, RESAMPLERS, "resampling")
        if threads is not None and threads < 1:
            raise AnchorkitError(f"threads is {threads}", "Give at least 1.")
        loaded = load(model, weights, names, size, resize)
        self.network, self.names, self.precision = loaded.network, loaded.names, loaded.precision
        self.network.require_detector()
        self.resize, self._fit, self.threads = (
            self.network.resize,
            RESAMPLERS[resample],
            threads or usable_cpus(),
        )
        self._decoder = RawDecoder(self.network.heads) if loaded.raw else None
        tiled = tile or tile_size is not None or tile_overlap != Tiling.overlap
        self.tiling = Tiling(self.resize.override(tile_size).size, tile_overlap) if tiled else None
        self._pooled: Detector | None = None
        self._lock = threading.Lock()
        if runner:
            self.runtime, self._workers, self.run = "pytorch", 1, runner
        else:
            self.runtime = pick(runtime, self.network, self.precision, None if tiled else images)
            graph = loaded.graph(np.float32 if resample == "darknet" else np.uint8, self.runtime)
            self._open = partial(open_runner, self.runtime, graph, loaded.source, self.threads)
            self._workers, self.run = min(self.threads, _MOST_WORKERS), self._open(1)

    def __str__(self) -> str:
        tiles = f", in tiles of {self.tiling.size}" if self.tiling else ""
        return f"{self.resize}{tiles}; {RUNTIMES.get(self.runtime, self.runtime)}, {self.precision}"

    def with_selection(self, selection: Selection) -> "Detector":
        """A detector that shares this one's network, and chooses among its boxes by `selection`."""
        changed = copy.copy(self)
        changed.selection, changed._pooled = selection, None
        return changed

    def __call__(self, image: ImageLike, *, threshold: float | None = None, bgr: bool = False) -> Detections:
        """Detections in an image file or an H×W×3 uint8 array, best first. An array is RGB, unless `bgr`."""
        selection = self.selection if threshold is None else replace(self.selection, threshold=threshold)
        is_file = isinstance(image, str | os.PathLike)
        pixels = read_image(Path(image)) if isinstance(image, str | os.PathLike) else _checked(image)

        def whole(picture: Pixels) -> Detections:
            return self.select(
                self.run(self.prepare(picture, bgr and not is_file)), size_of(picture), selection
            )

        return self.tiling.detect(pixels, whole, selection.iou) if self.tiling else whole(pixels)

    def batch(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> list[Detections]:
        """`stream`, as a list."""
        return list(self.stream(images, threshold=threshold, bgr=bgr))

    def stream(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> Iterator[Detections]:
        """Each image's detections, in order. Several are worked on at once, and few are taken ahead."""
        if isinstance(images, str | os.PathLike):
            raise AnchorkitError("this is one path", "Give a list of images, or call `video`.", Path(images))
        if not isinstance(images, Sequence):  # a generator may draw its next picture over this one
            images = (image.copy() if isinstance(image, np.ndarray) else image for image in images)
        return self.each(lambda detector, image: detector(image, threshold=threshold, bgr=bgr), images)

    def video(self, source: VideoLike, *, every: int = 1) -> Iterator[tuple[Frame, Detections]]:
        """Each frame of a video file, a camera's number or a stream's address, with its detections."""
        video = Video(source)
        return self.each(
            lambda detector, frame: (frame, detector(frame.bgr, bgr=True)),
            video.frames(every),
            at_once=not video.live,
        )

    def each(
        self, work: Callable[["Detector", T], R], items: Iterable[T], *, at_once: bool = True
    ) -> Iterator[R]:
        """`work(detector, item)` for each item, in order.

        A thread an image gets more done than all threads on each, though each image takes longer.
        """
        if not at_once or (isinstance(items, Sequence) and len(items) <= 2 * self._workers):
            return (work(self, item) for item in items)
        with self._lock:
            if self._pooled is None:
                self._pooled = copy.copy(self)
                self._pooled.run = (
                    self.run if self._workers == 1 or self.runtime == "cuda" else self._open(self._workers)
                )
            pooled = self._pooled
        return ordered_map(lambda item: work(pooled, item), items, self._workers)

    def prepare(self, pixels: Pixels, bgr: bool = False) -> Pixels:
        """The stage before `run`: 1×H×W×C at the network's size."""
        return to_channels(self._fit(pixels, self.resize), self.network.channels, bgr=bgr)[None]

    def select(self, outputs: Sequence[Floats], source: Size, selection: Selection) -> Detections:
        """The stage after `run`: threshold, decode and suppress."""
        if self._decoder:
            found = self._decoder(outputs, selection.threshold)
        else:
            found = from_decoded(outputs[0][0], outputs[1][0], selection.threshold)
        if not len(found.scores):
            return _NOTHING
        found = found._replace(xyxy=self.resize.to_source(found.xyxy, source))
        return thin(found, source, selection, self.network.heads[-1].nms_beta, clip=self._clip)


def _checked(image: object) -> Pixels:
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, or an H×W×3 RGB uint8 array.",
        )
    return pixels
