"""The options of an export, for the command and for Python alike."""

from dataclasses import dataclass
from typing import Annotated

from anchorkit.data import DataLike
from anchorkit.errors import AnchorkitError
from anchorkit.inference.options import ModelOptions, Selection
from anchorkit.models import ModelLike, resolve_model
from anchorkit.network import Model
from anchorkit.options import Option

DEFAULT_BUDGET = 0.01
# Agreement with the float model falls ten or more times as far as accuracy does, because every small
# shift of a box, and every score that crosses the threshold, counts as a mistake.
AGREEMENT_BUDGET = 0.1
_BUDGETS = f"{DEFAULT_BUDGET}; {AGREEMENT_BUDGET} without labels; 4 times those for LiteRT"


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Selection, ModelOptions):
    """What an export outputs, and in which precision. The options of `Selection` are for `nms`."""

    format: Annotated[str | None, Option("The format to write.", "onnx|ncnn|litert", "by the suffix")] = None
    raw: Annotated[bool, Option("Output each head's own tensor, not boxes and scores.")] = False
    nms: Annotated[bool, Option("Output N×K×6 final detections, with NMS in the graph.")] = False
    half: Annotated[bool, Option("Store the weights in float16.", aliases=("--fp16", "--float16"))] = False
    int8: Annotated[
        bool, Option("Use 8 bits: for ONNX in the layers that can bear it, and for LiteRT in all.")
    ] = False
    calibrate: Annotated[DataLike | None, Option("For INT8: a dataset or an image folder.", "DATA")] = None
    budget: Annotated[
        float | None, Option("The AP50, and the AP, that INT8 may lose.", "0..1", _BUDGETS, limits=(0, 1))
    ] = None
    batch: Annotated[int | None, Option("Fix the number of images.", "N", "any", limits=(1, 256))] = None
    max_detections: Annotated[int | None, Option("Fix the K of NMS.", "K", "300, or more if needed")] = None
    agnostic: Annotated[bool, "The NMS in a graph is always by class."] = False
    overwrite: Annotated[bool, Option("Replace existing output.")] = False

    @property
    def precision(self) -> str:
        return "int8" if self.int8 else "float16" if self.half else "float32"

    def load_model(self, model: ModelLike) -> Model:
        """Return the model with these options' weights, names and input geometry."""
        return self.resized(resolve_model(model, self.weights, self.names).load())

    def check_together(self) -> None:
        """Refuse options that contradict each other, or that lack the option which they are for."""
        if self.raw and self.nms:
            raise AnchorkitError("raw outputs have no boxes to suppress", "Give --raw or --nms.")
        selects = self.threshold != Selection.threshold or self.iou != Selection.iou or self.max_detections
        if selects and not self.nms:
            raise AnchorkitError("--threshold, --iou and --max-detections are for NMS", "Add --nms.")
        misplaced = self.half if self.int8 else self.budget is not None
        if misplaced or self.int8 != (self.calibrate is not None):
            problem = "--int8 needs --calibrate DATA, may have --budget, and excludes --half"
            raise AnchorkitError(problem, "Give those.")
