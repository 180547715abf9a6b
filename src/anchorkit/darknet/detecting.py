"""Detection as Darknet's commands do it: its resampling, boxes unclipped, and no cap on their number."""

from pathlib import Path

from anchorkit.darknet.data_file import DataFile
from anchorkit.errors import notices
from anchorkit.inference.detector import Detector
from anchorkit.network import Model, read_network
from anchorkit.network.weights import WeightsFile


def load(data: DataFile, cfg: Path, weights: Path, *, letterbox: bool = False) -> Model:
    network = read_network(cfg)
    stored = WeightsFile.read(weights)
    network.require_detector()
    if letterbox:
        network = network.with_resize(network.resize.override(mode="letterbox"))
    notices.info(f"Detecting at {network.resize}; ONNX Runtime, float32.")
    return Model(network, stored.unpack(network), data.names(network.classes), stored.seen)


def detector_for(model: Model, threshold: float, iou: float = 0.45) -> Detector:
    return Detector(
        model,
        resample="darknet",
        threshold=threshold,
        iou=iou,
        clip=False,
        runtime="onnxruntime",
    )
