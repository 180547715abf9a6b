"""The options of detection. The command line imports them to start, so they need no heavy library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import Ints, SizeLike
from anchorkit.network import Model, Network
from anchorkit.options import Option, Options, listed

Classes = Annotated[
    Sequence[str | int],
    Option("Only these classes, by name or number.", "A,B", "all", parse=listed, repeated=True),
]
Resample = Annotated[str, Option("Whose bilinear resampling to use.", "opencv|darknet")]
Every = Annotated[int, Option("Take every Nth frame of a video.", limits=(1, 2**62))]


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """What replaces a model's own files and input geometry."""

    weights: Annotated[PathLike | None, Option("Darknet weights, if not beside the cfg.", "FILE")] = None
    names: Annotated[PathLike | None, Option("Class names, if not beside the cfg.", "FILE")] = None
    size: Annotated[SizeLike | None, Option("The network's input size.", "416|WxH", "the model's")] = None
    resize: Annotated[str | None, Option("How images reach that size.", "stretch|letterbox")] = None

    def resized[Resizable: (Model, Network)](self, model: Resizable) -> Resizable:
        """Return the model or network with the `size` and `resize` that were given."""
        return model.with_resize(model.resize.override(self.size, self.resize))

    def for_detector(self, **changes: Any) -> dict[str, Any]:
        """Return the keywords for `Detector` that were given, with `changes` and without a subclass's own."""
        names = [one.name for one in DetectOptions.declared()]
        return {name: getattr(self, name) for name in names if name in self.given} | changes


@dataclass(frozen=True)
class Selection(Options):
    """Which of a network's boxes become detections."""

    threshold: Annotated[float, Option("Keep scores over this.", "0..1")] = 0.25
    iou: Annotated[float, Option("Suppress boxes of a class that overlap by more.", "0..1")] = 0.45
    max_detections: Annotated[int | None, Option("The most detections in one image.", "N", "no limit")] = None
    agnostic: Annotated[bool, Option("Let a box suppress those of other classes too.")] = False

    def __post_init__(self) -> None:
        for name, value in (("threshold", self.threshold), ("iou", self.iou)):
            if not 0 <= value <= 1:
                raise AnchorkitError(f"{name} is {value}", "Give a number from 0 to 1, such as 0.5.")
        if self.max_detections is not None and self.max_detections < 1:
            raise AnchorkitError(f"max-detections is {self.max_detections}", "Give at least 1.")

    def rivalries(self, class_ids: Ints) -> Ints:
        """Return a number for each box, which is the same for boxes that may suppress each other."""
        return 0 * class_ids if self.agnostic else class_ids


@dataclass(frozen=True, kw_only=True)
class DetectOptions(Selection, ModelOptions):
    """The options of a `Detector`. `detect`, `eval` and `bench` take theirs from here."""

    classes: Classes = ()
    resample: Resample = "opencv"
    clip: Annotated[bool, Option("Cut boxes at the image's edge. Darknet does not.", python_only=True)] = True
    tile: Annotated[bool, Option("Cut large images into overlapping windows, and merge the boxes.")] = False
    tile_size: Annotated[SizeLike | None, Option("In source pixels.", "416|WxH", "the input size")] = None
    tile_overlap: Annotated[float, Option("The share that windows overlap.", limits=(0.05, 0.9))] = 0.25
    runtime: Annotated[str, Option("What runs the network.", "auto|onnxruntime|openvino|cuda")] = "auto"
    precision: Annotated[str, Option("bfloat16 is faster, in OpenVINO.", "float32|bfloat16")] = "float32"
    threads: Annotated[int | None, Option("Threads for the network.", "N", "all", limits=(1, 1024))] = None

    @property
    def tiled(self) -> bool:
        """Whether images are cut into tiles. A tile size or another overlap implies it."""
        return self.tile or self.tile_size is not None or self.tile_overlap != DetectOptions.tile_overlap


@dataclass(frozen=True, kw_only=True)
class FrameOptions(Options):
    """Which frames of a video `detect` takes."""

    every: Every = 1
    max_frames: Annotated[int | None, Option("Stop a video after N frames.", limits=(1, 2**62))] = None
    all_frames: Annotated[bool, Option("Keep every frame of a live source, even if it falls behind.")] = False
