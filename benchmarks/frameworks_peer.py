"""Run by the frameworks' Python: loads anchors in one framework, and prints as JSON what it made of them.

Each framework is imported only in its own function, because Paddle and PyTorch should not share a process.
A reading is a list of heads, each a stride and its anchors' widths and heights in input pixels.
"""

import contextlib
import csv
import io
import json
import logging
import os
import random
import re
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import distribution, version
from pathlib import Path
from types import SimpleNamespace

import numpy as np

SIDE = 256  # of the test image: a multiple of every stride
CLASSES = 20
# The paddledet wheel has no configs. This is the least that builds a YOLOv3 around the pasted text.
PADDLE_MODEL = f"""
num_classes: {CLASSES}
YOLOv3: {{backbone: DarkNet, neck: YOLOv3FPN, yolo_head: YOLOv3Head, post_process: BBoxPostProcess}}
BBoxPostProcess: {{decode: {{name: YOLOBox, clip_bbox: false}}}}
"""


@contextlib.contextmanager
def offline():
    """Import frameworks inside this. The yolov5 package imports ultralytics, which otherwise goes online."""
    with tempfile.TemporaryDirectory() as settings:
        os.environ.update(
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            YOLOv5_AUTOINSTALL="false",
            YOLO_CONFIG_DIR=settings,
            YOLOV5_CONFIG_DIR=settings,
            HF_HUB_OFFLINE="1",
        )
        yield


def sides(corners):
    corners = np.asarray(corners, float)
    return (corners[:, 2:] - corners[:, :2]).tolist()


def installed_file(package, name):
    return str(distribution(package).locate_file(f"{package}/{name}"))


def torchvision(pasted):
    """The anchors that a Faster R-CNN lays over an image in a forward pass."""
    import torch
    from torchvision.models.detection import FasterRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    names = {"AnchorGenerator": AnchorGenerator}
    exec(Path(pasted).read_text(), names)
    generator, heads = names["anchor_generator"], []

    def record(_, inputs, output):
        counts = generator.num_anchors_per_location()
        lengths = [count * level[0, 0].numel() for count, level in zip(counts, inputs[1], strict=True)]
        for count, boxes in zip(counts, output[0].split(lengths), strict=True):
            heads.append((float(boxes[count, 0] - boxes[0, 0]), sides(boxes[:count].numpy())))

    generator.register_forward_hook(record)
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None, trainable_layers=5)
    model = FasterRCNN(
        backbone, CLASSES + 1, min_size=SIDE, rpn_anchor_generator=generator, rpn_post_nms_top_n_test=10
    )
    with torch.no_grad():
        model.eval()([torch.zeros(3, SIDE, SIDE)])
    return {"FasterRCNN": heads}


def yolov5(model_yaml):
    """The Detect layer's anchors, in a model that has run. It measures its own strides."""
    import torch
    from yolov5.models.yolo import Model

    model = Model(model_yaml).eval()
    with torch.no_grad():
        model(torch.zeros(1, 3, SIDE, SIDE))
    detect = model.model[-1]
    heads = zip(detect.stride.tolist(), detect.anchors, strict=True)
    return {"Detect": [(stride, (cells * stride).tolist()) for stride, cells in heads]}


def yolov5_scores(boxes_csv):
    """Anchors from the package's own search, with the fitness and recall that it logs for them."""
    from yolov5.utils.autoanchor import LOGGER, kmean_anchors

    images = defaultdict(list)
    with Path(boxes_csv).open(newline="") as file:
        for row in csv.DictReader(file):
            width, height, x0, y0, x1, y1 = (
                float(row[name]) for name in ("width", "height", "xmin", "ymin", "xmax", "ymax")
            )
            images[row["filename"], width, height].append((0, 0, 0, (x1 - x0) / width, (y1 - y0) / height))
    dataset = SimpleNamespace(
        shapes=np.array([key[1:] for key in images]), labels=list(map(np.array, images.values()))
    )
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 - the peer draws from the global generator
    log = io.StringIO()
    LOGGER.addHandler(logging.StreamHandler(log))
    with contextlib.redirect_stderr(log):  # only its progress bar shows the fitness
        anchors = kmean_anchors(dataset, n=3, img_size=640, gen=100)  # so few that some boxes go unmatched
    return {
        "anchors": anchors.tolist(),
        "fitness": float(re.findall(r"fitness = ([\d.]+)", log.getvalue())[-1]),
        "recall": float(re.findall(r"([\d.]+) best possible recall", log.getvalue())[-1]),
    }


def merged_head(package, stock, pasted):
    """The head's settings, once mmengine has merged the pasted text over one of the package's configs.

    Nothing is built from them: `mmdet.models` needs mmcv's compiled operators, which mmcv-lite lacks.
    """
    from mmengine import Config

    child = Path(pasted).with_name(f"{package}_child.py")
    child.write_text(
        f"_base_ = {installed_file(package, f'.mim/configs/{stock}')!r}\n{Path(pasted).read_text()}\n"
    )
    return Config.fromfile(child).model.bbox_head


def mmdet(pasted):
    head = merged_head("mmdet", "yolo/yolov3_d53_8xb8-ms-608-273e_coco.py", pasted)
    generator = head.anchor_generator
    assert generator.strides == head.featmap_strides
    return {"merged config only": list(zip(generator.strides, generator.base_sizes, strict=True))}


def mmyolo(pasted):
    head = merged_head("mmyolo", "yolov5/yolov5_s-v61_syncbn_8xb16-300e_coco.py", pasted)
    generator = head.prior_generator
    assert generator.strides == head.head_module.featmap_strides
    assert {len(level) for level in generator.base_sizes} == {head.head_module.num_base_priors}
    return {"merged config only": list(zip(generator.strides, generator.base_sizes, strict=True))}


def paddledet(pasted):
    """A YOLOv3's anchors three ways: in its head, in the boxes it decodes, and in its training targets."""
    import paddle
    from ppdet.core.workspace import create, load_config
    from ppdet.data.reader import Compose

    path = Path(pasted).with_name("paddle_model.yml")
    path.write_text(PADDLE_MODEL + Path(pasted).read_text())
    config = load_config(str(path))
    model = create("YOLOv3")
    model.eval()
    head = model.yolo_head
    outputs = head(model.neck(model.backbone({"image": paddle.zeros([1, 3, SIDE, SIDE])})))
    strides = [SIDE / output.shape[-1] for output in outputs]

    # A prediction of zero decodes to its anchor.
    zeros = [paddle.zeros_like(output) for output in outputs]
    boxes, _ = model.post_process.decode(
        zeros, head.mask_anchors, paddle.full([1, 2], SIDE), paddle.ones([1, 2])
    )
    boxes, decoded = boxes.numpy()[0], []
    for stride, anchors in zip(strides, head.anchors, strict=True):
        cells = int(SIDE / stride) ** 2
        level, boxes = np.split(boxes, [len(anchors) * cells])
        decoded.append((round(float(level[1, 0] - level[0, 0]), 2), sides(level[::cells])))

    # A box's target is the log of its sides over its anchor's. Give one box for each of the head's anchors.
    wanted = np.concatenate(head.anchors).astype(float)
    sample = {
        "image": np.zeros((3, SIDE, SIDE), np.float32),
        "gt_bbox": np.hstack([np.full_like(wanted, 0.5), wanted / SIDE]),
        "gt_class": np.arange(len(wanted)),
    }
    (sample,) = Compose(config["TrainReader"]["batch_transforms"], CLASSES)([sample])
    trained = []
    for level in range(len(outputs)):
        target = sample[f"target{level}"]
        positives = np.moveaxis(target, 1, -1)[target[:, 5] > 0]
        anchors = wanted[positives[:, 6:].argmax(axis=1)] / np.exp(positives[:, 2:4])
        trained.append((SIDE / target.shape[-1], anchors.tolist()))
    return {
        "YOLOv3Head": list(zip(strides, head.anchors, strict=True)),
        "YOLOBox": decoded,
        "Gt2YoloTarget": trained,
    }


if __name__ == "__main__":
    jobs = (installed_file, version, torchvision, yolov5, yolov5_scores, mmdet, mmyolo, paddledet)
    with offline():
        print(json.dumps({job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])))
