# The public names. Type checkers read this list, and `__init__.py` loads each name from it on first use.

from .data import Dataset as Dataset
from .data import read_dataset as read_dataset
from .errors import AnchorkitError as AnchorkitError
from .errors import Problem as Problem
from .geometry import Anchors as Anchors
from .geometry import Boxes as Boxes
from .geometry import Detections as Detections
from .geometry import Resize as Resize
from .geometry import Size as Size
from .inference.detector import Detector as Detector
from .models import DownloadError as DownloadError
from .models import load_model as load_model
from .network import Model as Model
from .network import Network as Network
from .network import save_model as save_model
from .workflows.anchors import anchor_ceiling as anchor_ceiling
from .workflows.anchors import design_anchors as design_anchors
from .workflows.anchors import score_anchors as score_anchors
from .workflows.anchors import study_anchors as study_anchors
from .workflows.bench import bench as bench
from .workflows.check import check_labels as check_labels
from .workflows.convert import convert as convert
from .workflows.evaluate import evaluate as evaluate
from .workflows.evaluate import evaluate_detections as evaluate_detections
from .workflows.explain import explain as explain
from .workflows.export import export_header as export_header
from .workflows.export import export_model as export_model
from .workflows.export import export_onnx as export_onnx
from .workflows.inspect import inspect_model as inspect_model
from .workflows.label import label as label
from .workflows.models import list_models as list_models
from .workflows.train import pretrain as pretrain
from .workflows.train import train as train
from .workflows.trial import trial_anchors as trial_anchors

__version__: str
