"""From a picture to its detections."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anchorkit.backends.onnx_edits import set_batch, take_pixels
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.errors import AnchorkitError, choose
from anchorkit.files import PathLike
from anchorkit.geometry import Detections, Floats, Pixels, SizeLike
from anchorkit.inference.candidates import from_decoded, from_raw
from anchorkit.inference.onnx_file import read_export
from anchorkit.inference.selection import Selection
from anchorkit.inference.thinning import thin
from anchorkit.media.images import RESAMPLERS, read_image, size_of, to_channels
from anchorkit.network import Model, load_model
from anchorkit.network.store import read_model_names

# From N×H×W×C pixels to each head's raw tensor.
Runner = Callable[[Pixels], Sequence[Floats]]


class Detector:
    """Finds objects with a run folder, a cfg, an exported `.onnx` or a loaded `Model`.

    `weights`, `names`, `size` and `resize` override the model's own. Without `clip`, boxes may pass the
    image's edge, as Darknet's do. A `runner` stands in for ONNX Runtime, as PyTorch does during training.
    """

    def __init__(
        self,
        model: PathLike | Model,
        *,
        weights: PathLike | None = None,
        names: PathLike | None = None,
        size: SizeLike | None = None,
        resize: str | None = None,
        resample: str = "opencv",
        threshold: float = Selection.threshold,
        iou: float = Selection.iou,
        max_detections: int = Selection.max_detections,
        clip: bool = True,
        threads: int | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.selection, self._clip = Selection(threshold, iou, max_detections), clip
        resample = choose(resample, RESAMPLERS, "resampling")
        self._fit, self._raw, file = RESAMPLERS[resample], True, None
        if not isinstance(model, Model) and Path(model).suffix.lower() == ".onnx":
            file = Path(model)
            proto, self.network, self.names, self._raw, _ = read_export(file)
            self.resize = self.network.resize.override(size, resize)
            if weights is not None or self.resize.size != self.network.resize.size:
                raise AnchorkitError(
                    f"an export's weights and size ({self.network.resize.size}) are fixed",
                    "Use the run folder or cfg with --weights and --size.",
                    file,
                )
            if names is not None:
                self.names = read_model_names(Path(names), self.network.classes)
        else:
            loaded = model if isinstance(model, Model) else load_model(model, weights=weights, names=names)
            self.names, self.resize = loaded.names, loaded.resize.override(size, resize)
            loaded = loaded.with_resize(self.resize)
            self.network, proto = loaded.network, raw_graph(loaded)
        self.network.require_detector()
        take_pixels(proto, np.float32 if resample == "darknet" else np.uint8)
        set_batch(proto, 1)
        self._run = runner or OnnxRunner(proto.SerializeToString(), threads=threads, file=file)

    def __call__(self, image: PathLike | Pixels, *, threshold: float | None = None) -> Detections:
        """Detections in an image file or an H×W×3 RGB uint8 array, best first."""
        selection = self.selection if threshold is None else replace(self.selection, threshold=threshold)
        pixels = read_image(Path(image)) if isinstance(image, str | os.PathLike) else _checked(image)
        fitted = to_channels(self._fit(pixels, self.resize), self.network.channels)
        outputs, heads = [output[0] for output in self._run(fitted[None])], self.network.heads
        if self._raw:
            found = from_raw(heads, outputs, selection.threshold)
        else:
            found = from_decoded(outputs[0], outputs[1], selection.threshold)
        source = size_of(pixels)
        found = found._replace(xyxy=self.resize.to_source(found.xyxy, source))
        return thin(found, source, selection, heads[-1].nms_beta, clip=self._clip)


def _checked(image: object) -> Pixels:
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise AnchorkitError(
            f"the image is a {pixels.dtype} array of shape {pixels.shape}",
            "Give a path, or an H×W×3 RGB uint8 array.",
        )
    return pixels
