"""From a picture to its detections."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.backends.onnx_graph import build_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import Detections, Floats, Pixels, SizeLike, suppress
from anchorkit.inference.onnx_file import read_export
from anchorkit.inference.selection import Selection
from anchorkit.media.images import fit, read_image, size_of, to_channels
from anchorkit.network import Model, load_model
from anchorkit.network.store import read_model_names

# From N×C×H×W float32 images to N×A×4 corners in input pixels and N×A×classes scores.
Runner = Callable[[Floats], Sequence[Floats]]


class Detector:
    """Finds objects with a run folder, a cfg, an exported `.onnx` or a loaded `Model`.

    `weights`, `names`, `size` and `resize` override the model's own. A `runner` stands in for
    ONNX Runtime, as PyTorch does during training.
    """

    def __init__(
        self,
        model: PathLike | Model,
        *,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        size: SizeLike | None = None,
        resize: str | None = None,
        threshold: float = Selection.threshold,
        iou: float = Selection.iou,
        max_detections: int = Selection.max_detections,
        threads: int | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.selection = Selection(threshold, iou, max_detections)
        if not isinstance(model, Model) and Path(model).suffix.lower() == ".onnx":
            path = Path(model)
            graph, network, self.names = read_export(path)
            self.resize = network.resize.override(size, resize)
            if weights is not None or self.resize.size != network.resize.size:
                raise AnchorkitError(
                    f"an export's weights and size ({network.resize.size}) are fixed",
                    "Use the run folder or cfg with --weights and --size.",
                    path,
                )
            self._run = runner or OnnxRunner(graph, threads=threads, file=path)
            if names is not None:
                self.names = read_model_names(Path(names), network.classes)
        else:
            loaded = model if isinstance(model, Model) else load_model(model, weights=weights, names=names)
            self.names, self.resize = loaded.names, loaded.resize.override(size, resize)
            loaded = loaded.with_resize(self.resize)
            network = loaded.network
            self._run = runner or OnnxRunner(build_onnx(loaded).SerializeToString(), threads=threads)
        self._channels, self._nms_beta = network.channels, network.heads[-1].nms_beta

    def __call__(self, image: PathLike | Pixels, *, threshold: float | None = None) -> Detections:
        """Detections in an image file or an H×W×3 RGB uint8 array, clipped to it, best first."""
        selection = self.selection if threshold is None else replace(self.selection, threshold=threshold)
        pixels = read_image(Path(image)) if isinstance(image, str | os.PathLike) else _checked(image)
        planes = to_channels(fit(pixels, self.resize), self._channels).transpose(2, 0, 1)
        batch = np.multiply(planes[None], np.float32(1 / 255), dtype=np.float32, order="C")
        boxes, scores = (output[0] for output in self._run(batch))

        slots, class_ids = np.divmod(np.flatnonzero(scores > selection.threshold), scores.shape[1])
        xyxy_input_px, candidates = boxes[slots], scores[slots, class_ids]
        kept = suppress(
            xyxy_input_px,
            candidates,
            class_ids,
            iou=selection.iou,
            limit=selection.max_detections,
            beta=self._nms_beta,
        )
        source = size_of(pixels)
        xyxy = np.clip(self.resize.to_source(xyxy_input_px[kept], source), 0, np.tile(source, 2))
        inside = (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)  # not wholly in a letterbox's border
        return Detections(xyxy[inside], class_ids[kept][inside], candidates[kept][inside])


def _checked(image: object) -> Pixels:
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, or an H×W×3 RGB uint8 array.",
        )
    return pixels
