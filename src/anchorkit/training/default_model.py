"""The model that `train` starts from when none is named."""

from pathlib import Path

from anchorkit.errors import AnchorkitError, notices
from anchorkit.geometry import Anchors
from anchorkit.models import ModelSource, resolve_model
from anchorkit.models.downloads import DownloadError
from anchorkit.models.table import DEFAULT_MODEL, IMAGENET_MODELS
from anchorkit.network.store import read_network
from anchorkit.runs import RunFolder
from anchorkit.training.from_yolox import has_yolox_stem
from anchorkit.training.options import TrainOptions


def starting_model(options: TrainOptions) -> tuple[ModelSource, str | None]:
    """Return the model to train, and a sentence for the report if it stands in for the default one."""
    if options.model is not None:
        return resolve_model(options.model, options.weights, prefer_name=True), None
    if options.weights and (cfg := _yolox_cfg_of(options.weights)):
        return resolve_model(cfg, options.weights), None
    from_imagenet = IMAGENET_MODELS[options.head or "yolo"]
    if not _suits_yolox(options):
        return resolve_model(from_imagenet, options.weights, prefer_name=True), None
    try:
        return resolve_model(DEFAULT_MODEL, prefer_name=True), None
    except DownloadError as error:
        note = (
            f"{DEFAULT_MODEL} could not be downloaded, so this run starts from ImageNet, with "
            f"{from_imagenet}. That is less accurate than a start from COCO."
        )
        notices.warning(f"{note}\n{error}")
        return resolve_model(from_imagenet, prefer_name=True), note


def _yolox_cfg_of(weights: Path) -> Path | None:
    """Return the cfg that goes with a run's folder or a weights file, if that began from YOLOX."""
    cfg = RunFolder(weights).cfg if weights.is_dir() else weights.parent / f"{weights.stem}.cfg"
    try:
        return cfg if has_yolox_stem(read_network(cfg)) else None
    except AnchorkitError:  # Other weights need no cfg.
        return None


def _suits_yolox(options: TrainOptions) -> bool:
    """Other weights, none, anchors for the mobile model's heads, and Darknet's loss do not suit it."""
    has_own_start = options.weights or not options.pretrained
    return not (has_own_start or isinstance(options.anchors, Anchors) or options.loss == "darknet")
