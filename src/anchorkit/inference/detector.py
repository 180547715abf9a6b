"""The `Detector`, which finds objects in images and videos."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from anchorkit.backends.runtimes import TITLES, Runner
from anchorkit.data.names import class_numbers
from anchorkit.errors import AnchorkitError, choose
from anchorkit.files import PathLike
from anchorkit.geometry import Detections, Floats, Pixels, Size
from anchorkit.inference.engines import Engine, engines, fastest, precision_of
from anchorkit.inference.loading import load
from anchorkit.inference.options import DetectOptions, Selection
from anchorkit.inference.postprocess import RawDecoder, from_decoded, postprocess
from anchorkit.inference.tiling import Tiling
from anchorkit.media.addresses import VideoLike
from anchorkit.media.image_like import (
    Decoded,
    ImageLike,
    Picture,
    decoded,
    is_encoded,
    is_path,
    is_pillow,
    private_copy,
)
from anchorkit.media.images import RESAMPLERS, size_of, to_channels
from anchorkit.models import ModelLike
from anchorkit.models.device_file import DeviceFile
from anchorkit.models.onnx_file import Export
from anchorkit.options import documents
from anchorkit.process import ordered_map, usable_cpus

if TYPE_CHECKING:
    from anchorkit.media.video import Frame


_MOST_WORKERS = 8  # more would only wait for Python's lock
_NOTHING = Detections(np.empty((0, 4)), np.empty(0, np.int64), np.empty(0, np.float32))


class Detector:
    """Finds objects in images and videos. Threads may share it.

    Args:
        model: A name from `list_models`, a run folder, a cfg, an export or a loaded `Model`.
        images: How many images will be run, if that is known. It helps to choose the runtime.
        runner: A function that stands in for the runtime, as PyTorch does during training.
        **options: The fields of `DetectOptions`, which are named like the options of `anchorkit detect`.
            `__init__` explains each.

    Attributes:
        name: What reports call the model.
        names: The class names, which `class_ids` index.
        resize: The input size, and how images reach it.
        runtime: The runtime that was chosen.
        precision: What it computes in.

    Example:
        >>> detector = anchorkit.Detector("runs/demo/run", threshold=0.5)
        >>> detector.names
        ('disc', 'pillar', 'wedge')
        >>> found = detector("runs/demo/data/images/val/0000.jpg")
    """

    @documents(DetectOptions)
    def __init__(
        self,
        model: ModelLike | Export | DeviceFile,
        *,
        images: int | None = None,
        runner: Runner | None = None,
        **options: Any,
    ) -> None:
        """Load the model, and start its runtime."""
        self.selection = chosen = DetectOptions.parse(**options)
        resample = choose(chosen.resample, RESAMPLERS, "resampling")
        loaded, source, self.name = load(model, chosen)
        loaded.network.require_detector()
        self.network = loaded.network
        self.names = loaded.names
        self.wanted = np.ones(len(self.names), bool)  # a flag for each class
        if chosen.classes:
            self.wanted = np.isin(np.arange(len(self.names)), class_numbers(self.names, chosen.classes))
        self.resize = loaded.network.resize
        self.precision = precision_of(loaded, chosen.precision)
        self.threads = chosen.threads or usable_cpus()
        tile_size = self.resize.override(chosen.tile_size).size
        self.tiling = Tiling(tile_size, chosen.tile_overlap) if chosen.tiled else None
        self._fit = RESAMPLERS[resample]
        self._least_side = None if self.tiling or resample == "darknet" else self.resize.side
        self.gives_raw_heads = not isinstance(loaded, Export) or loaded.raw
        self._decoder = RawDecoder(self.network.heads) if self.gives_raw_heads else None
        self._workers = 1 if runner else min(self.threads, _MOST_WORKERS)
        self._pooled: Detector | None = None
        self._lock = threading.RLock()
        self._runners: dict[int, Runner] = {}  # by the number of streams
        if runner:
            self._engine = Engine("pytorch", lambda _threads, _streams: runner)
        else:
            blank = self.prepare(np.zeros((*reversed(self.resize.size), 3), np.uint8))
            file = source if isinstance(source, Path) else None
            calls = None if self.tiling else images
            ways = engines(loaded, file, chosen.runtime, self.precision, blank.dtype.type, calls)
            streams = self._workers if (images or 0) > 4 * self._workers else 1
            self._engine, opened = fastest(ways, self.threads, streams, blank)
            self._runners[streams] = opened
        self.runtime = self._engine.runtime
        self.winograd = self._engine.winograd

    @cached_property
    def run(self) -> Runner:
        """The function from what `prepare` gives to the network's outputs."""
        return self._runner(1)

    def _runner(self, streams: int) -> Runner:
        if self.runtime == "cuda" and self._runners:  # One runner serves every thread.
            return next(iter(self._runners.values()))
        with self._lock:
            if streams not in self._runners:
                self._runners[streams] = self._engine.open(self.threads, streams)
            return self._runners[streams]

    def __str__(self) -> str:
        tiles = f", in tiles of {self.tiling.size}" if self.tiling else ""
        method = " with Winograd" if self.winograd else ""
        return f"{self.resize}{tiles}; {TITLES.get(self.runtime, self.runtime)}{method}, {self.precision}"

    def __call__(self, image: ImageLike, *, threshold: float | None = None, bgr: bool = False) -> Detections:
        """Find the objects in one image.

        Args:
            image: A path, an open file or its bytes, a Pillow image of any mode, or an H×W×3 uint8 array.
                All but an array are turned upright by their EXIF orientation.
            threshold: Keep scores over this, in place of the detector's own threshold.
            bgr: Whether an array is in OpenCV's order, and not RGB.

        Returns:
            The detections in source pixels, best first.

        Example:
            >>> detector = anchorkit.Detector("runs/demo/run")
            >>> found = detector("runs/demo/data/images/val/0000.jpg", threshold=0.5)
            >>> labels = [one.name for one in found]
        """
        return _with_picture(*self._with_image(image, threshold, bgr))

    def _with_image(self, image: ImageLike, threshold: float | None, bgr: bool) -> tuple[Detections, Decoded]:
        selection = self.selection if threshold is None else replace(self.selection, threshold=threshold)
        own = self.read(image, bgr=bgr)
        return self.detect(own, selection), own

    def read(self, image: ImageLike, *, bgr: bool = False) -> Decoded:
        """Decode as much of an image as this detector needs."""
        return decoded(image, bgr=bgr, least_side=self._least_side)

    def detect(self, image: Decoded, selection: Selection) -> Detections:
        """Find the objects in what `read` gave, and choose among them by `selection`."""

        def in_one_view(pixels: Pixels, source: Size | None = None) -> Detections:
            outputs = self.run(self.prepare(pixels, image.bgr, source))
            return self.select(outputs, source or size_of(pixels), selection)

        if self.tiling:
            found = self.tiling.detect(image.pixels, in_one_view, selection)
        else:
            found = in_one_view(image.pixels, image.source)
        return Detections(found.xyxy, found.class_ids, found.scores, self.names)

    def batch(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> list[Detections]:
        """Find the objects in many images, on all threads.

        Args:
            images: Images in any form that a call takes.
            threshold: Keep scores over this, in place of the detector's own threshold.
            bgr: Whether arrays are in OpenCV's order, and not RGB.

        Returns:
            A list with the detections of each image, in order.

        Example:
            >>> paths = ["runs/demo/data/images/val/0000.jpg", "runs/demo/data/images/val/0001.jpg"]
            >>> len(anchorkit.Detector("runs/demo/run").batch(paths))
            2
        """
        return list(self.stream(images, threshold=threshold, bgr=bgr))

    def stream(
        self, images: Iterable[ImageLike], *, threshold: float | None = None, bgr: bool = False
    ) -> Iterator[Detections]:
        """Find the objects in many images lazily. Several are worked on at once, and few are taken ahead.

        Args:
            images: Images in any form that a call takes. A generator may reuse its array.
            threshold: Keep scores over this, in place of the detector's own threshold.
            bgr: Whether arrays are in OpenCV's order, and not RGB.

        Returns:
            An iterator over the detections of each image, in order.

        Example:
            >>> from pathlib import Path
            >>> paths = sorted(Path("runs/demo/data/images/val").iterdir())
            >>> counts = [len(found) for found in anchorkit.Detector("runs/demo/run").stream(paths)]
        """
        if is_path(images):
            path = Path(cast(PathLike, images))
            raise AnchorkitError("this is one path", "Give a list of images, or call `video`.", path)
        if is_encoded(images):
            raise AnchorkitError("this is one image", "Give a list of images.")

        work = partial(Detector._with_image, threshold=threshold, bgr=bgr)
        # A generator may draw its next picture over this one, and files and Pillow's images load lazily.
        if isinstance(images, Sequence) and not any(is_pillow(one) or hasattr(one, "read") for one in images):
            results = self.each(work, images)
        else:
            copies = map(partial(private_copy, bgr=bgr), images)
            results = self.each(work, copies, at_once=not self._are_few(images))
        return (_with_picture(*result) for result in results)

    def video(
        self, source: VideoLike, *, every: int = 1, all_frames: bool = False
    ) -> Iterator[tuple["Frame", Detections]]:
        """Find the objects in each frame of a video.

        Args:
            source: A video file, a camera's number or a stream's address.
            every: Take one frame in this many.
            all_frames: Keep every frame of a live source, even if that falls behind. Otherwise it gives its
                newest frame, and drops those that came while the last was worked on.

        Returns:
            An iterator over each `Frame` with its detections. A damaged file gives every frame that can be
            decoded, and then raises an `AnchorkitError` that counts the rest.

        Example:
            >>> detector = anchorkit.Detector("runs/demo/run")
            >>> for frame, found in detector.video("street.mp4"):  # doctest: +SKIP
            ...     print(frame.index, frame.seconds, len(found))
        """
        from anchorkit.media.video import Video

        video = Video(source)
        results = self.each(
            lambda detector, frame: (frame, detector._with_image(frame.bgr, None, True)),
            video.frames(every, all_frames=all_frames),
            at_once=not video.endless,
        )
        return ((frame, _with_picture(*result)) for frame, result in results)

    def each[T, R](
        self, work: Callable[["Detector", T], R], items: Iterable[T], *, at_once: bool = True
    ) -> Iterator[R]:
        """Yield `work(detector, item)` for each item, in order.

        With `at_once`, each thread takes its own item. That gets more done than all threads on one item,
        though each item takes longer.
        """
        if not at_once or self._are_few(items):
            return (work(self, item) for item in items)
        with self._lock:
            if self._pooled is None:
                self._pooled = copy.copy(self)
                if self._workers > 1:
                    self._pooled.run = self._runner(self._workers)
            pooled = self._pooled
        return ordered_map(partial(work, pooled), items, self._workers)

    def _are_few(self, items: Iterable[object]) -> bool:
        return isinstance(items, Sequence) and len(items) <= 2 * self._workers

    def prepare(self, pixels: Pixels, bgr: bool = False, source: Size | None = None) -> Pixels:
        """Return the image as `run` takes it: 1×H×W×C at the network's size. `source` is as for `fit`."""
        return to_channels(self._fit(pixels, self.resize, source), self.network.channels, bgr=bgr)[None]

    def select(self, outputs: Sequence[Floats], source: Size, selection: Selection) -> Detections:
        """Threshold, decode and suppress the outputs of `run`, for an image of the size `source`."""
        if self._decoder:
            found = self._decoder(outputs, selection.threshold)
        else:
            found = from_decoded(outputs[0][0], outputs[1][0], selection.threshold)
        if self.selection.classes:
            found = found.select(self.wanted[found.class_ids])
        if not len(found.scores):
            return _NOTHING
        found = found._replace(xyxy=self.resize.to_source(found.xyxy, source))
        return postprocess(
            found, source, selection, self.network.heads[-1].nms_beta, clip=self.selection.clip
        )


def _with_picture(found: Detections, image: Decoded) -> Detections:
    """This is called as the result is handed over, so that work done ahead cannot push its picture out."""
    return Detections(found.xyxy, found.class_ids, found.scores, found.names, Picture(image))
