"""Design anchors for YOLO detectors, then train, evaluate, run and export them.

Names load on first use, so that importing the package loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anchorkit.data import Dataset as Dataset
    from anchorkit.data import read_dataset as read_dataset
    from anchorkit.errors import AnchorkitError as AnchorkitError
    from anchorkit.errors import Problem as Problem
    from anchorkit.geometry import Anchors as Anchors
    from anchorkit.geometry import Boxes as Boxes
    from anchorkit.geometry import Detections as Detections
    from anchorkit.geometry import Resize as Resize
    from anchorkit.geometry import Size as Size
    from anchorkit.inference.detector import Detector as Detector
    from anchorkit.models import load_model as load_model
    from anchorkit.network import Model as Model
    from anchorkit.network import Network as Network
    from anchorkit.network import save_model as save_model
    from anchorkit.workflows.anchor_study import study_anchors as study_anchors
    from anchorkit.workflows.anchors import anchor_ceiling as anchor_ceiling
    from anchorkit.workflows.anchors import design_anchors as design_anchors
    from anchorkit.workflows.anchors import score_anchors as score_anchors
    from anchorkit.workflows.bench import bench as bench
    from anchorkit.workflows.check import check_labels as check_labels
    from anchorkit.workflows.convert import convert as convert
    from anchorkit.workflows.evaluate import evaluate as evaluate
    from anchorkit.workflows.evaluate import evaluate_detections as evaluate_detections
    from anchorkit.workflows.export import export_header as export_header
    from anchorkit.workflows.export import export_onnx as export_onnx
    from anchorkit.workflows.inspect import inspect_model as inspect_model
    from anchorkit.workflows.train import pretrain as pretrain
    from anchorkit.workflows.train import train as train
    from anchorkit.workflows.trial import trial_anchors as trial_anchors

_HOMES = {
    "AnchorkitError": "errors",
    "Anchors": "geometry",
    "Boxes": "geometry",
    "Dataset": "data",
    "Detections": "geometry",
    "Detector": "inference.detector",
    "Model": "network",
    "Network": "network",
    "Problem": "errors",
    "Resize": "geometry",
    "Size": "geometry",
    "anchor_ceiling": "workflows.anchors",
    "bench": "workflows.bench",
    "check_labels": "workflows.check",
    "convert": "workflows.convert",
    "design_anchors": "workflows.anchors",
    "evaluate": "workflows.evaluate",
    "evaluate_detections": "workflows.evaluate",
    "export_header": "workflows.export",
    "export_onnx": "workflows.export",
    "inspect_model": "workflows.inspect",
    "load_model": "models",
    "pretrain": "workflows.train",
    "read_dataset": "data",
    "save_model": "network",
    "score_anchors": "workflows.anchors",
    "study_anchors": "workflows.anchor_study",
    "train": "workflows.train",
    "trial_anchors": "workflows.trial",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("anchorkit")
    if name in _HOMES:
        return getattr(import_module(f"anchorkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'anchorkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
