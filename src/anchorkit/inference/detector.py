"""From pictures to their detections."""

import copy
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union, cast

import numpy as np

from anchorkit.backends.runtimes import RUNTIMES, Runner, open_runner, pick
from anchorkit.errors import AnchorkitError, choose
from anchorkit.files import PathLike
from anchorkit.geometry import Detections, Floats, Pixels, Size, SizeLike
from anchorkit.inference.candidates import RawDecoder, from_decoded
from anchorkit.inference.loading import ModelLike, load
from anchorkit.inference.options import Selection
from anchorkit.inference.postprocess import postprocess
from anchorkit.inference.tiling import Tiling
from anchorkit.media.addresses import VideoLike
from anchorkit.media.images import RESAMPLERS, from_pillow, read_image, size_of, to_channels
from anchorkit.media.video import Frame, Video
from anchorkit.process import ordered_map, usable_cpus

if TYPE_CHECKING:
    from PIL.Image import Image

ImageLike: TypeAlias = Union[PathLike, Pixels, "Image"]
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
        """Detections in one image, best first.

        `image` is a path, a Pillow image of any mode, or an H×W×3 uint8 array. An array is RGB, unless `bgr`;
        the others are turned upright by their EXIF orientation. `threshold` overrides the detector's own.
        """
        selection = self.selection if threshold is None else replace(self.selection, threshold=threshold)
        bgr = bgr and not (isinstance(image, str | os.PathLike) or _is_pillow(image))
        pixels = _pixels(image)

        def whole(picture: Pixels) -> Detections:
            return self.select(self.run(self.prepare(picture, bgr)), size_of(picture), selection)

        return self.tiling.detect(pixels, whole, selection.iou) if self.tiling else whole(pixels)

    def batch(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> list[Detections]:
        """A list of the detections in each of `images`. `threshold` and `bgr` are as for one image."""
        return list(self.stream(images, threshold=threshold, bgr=bgr))

    def stream(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> Iterator[Detections]:
        """Like `batch`, but lazy. Several images are worked on at once, and few are taken ahead."""
        if isinstance(images, str | os.PathLike):
            raise AnchorkitError("this is one path", "Give a list of images, or call `video`.", Path(images))

        def work(detector: Detector, image: ImageLike) -> Detections:
            return detector(image, threshold=threshold, bgr=bgr)

        def settled(image: ImageLike) -> ImageLike:
            """A copy that no one else can change, close or read at the same time as a worker."""
            if _is_pillow(image):
                return to_channels(_pixels(image), 3, bgr=bgr)
            return image.copy() if isinstance(image, np.ndarray) else image

        if not isinstance(images, Sequence):  # a generator may draw its next picture over this one
            images = map(settled, images)
        elif any(map(_is_pillow, images)):
            at_once = len(images) > 2 * self._workers
            return self.each(work, map(settled, images), at_once=at_once)
        return self.each(work, images)

    def video(
        self, source: VideoLike, *, every: int = 1, all_frames: bool = False
    ) -> Iterator[tuple[Frame, Detections]]:
        """Each frame of a video with its detections.

        `source` is a video file, a camera's number or a stream's address. Only each `every`th frame is taken.
        A camera or live stream gives its newest frame, and drops those that came while the last was worked
        on, unless `all_frames`. A damaged file gives every frame that can be decoded, and then raises an
        `AnchorkitError` that counts the rest.
        """
        video = Video(source)
        return self.each(
            lambda detector, frame: (frame, detector(frame.bgr, bgr=True)),
            video.frames(every, all_frames=all_frames),
            at_once=not video.endless,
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
        return postprocess(found, source, selection, self.network.heads[-1].nms_beta, clip=self._clip)


def _is_pillow(image: object) -> bool:
    """This does not import Pillow, which is already imported if anyone has one of its images."""
    return isinstance(image, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _pixels(image: ImageLike) -> Pixels:
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if _is_pillow(image):
        image = from_pillow(cast("Image", image))
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, a Pillow image, or an H×W×3 RGB uint8 array.",
        )
    return pixels
