"""The networks of published Darknet weights, layer for layer as their authors' cfgs have them.

Writing them here means that only the weights are downloaded, and that `inspect` needs no download at all.
"""

from anchorkit.models import architectures
from anchorkit.models.architectures import YOLOV3_ANCHORS, CfgWriter

_YOLOV2_COCO_ANCHORS = "0.57273,0.677385, 1.87446,2.06253, 3.33843,5.47434, 7.88282,3.52778, 9.77052,9.16828"
_FASTEST_ANCHORS = "12,18, 37,49, 52,132, 115,73, 119,199, 242,238"

_YOLOV4_HEAD = {
    "scale_x_y": 1.05, "cls_normalizer": 1, "iou_normalizer": 0.07, "iou_loss": "ciou", "random": 0,
    "resize": 1.5, "nms_kind": "greedynms", "beta_nms": 0.6,
}  # fmt: skip
_YOLOV7_HEAD = {
    "jitter": 0.1, "scale_x_y": 2, "objectness_smooth": 1, "resize": 1.5, "iou_thresh": 0.2,
    "iou_normalizer": 0.05, "cls_normalizer": 0.5, "obj_normalizer": 1, "iou_loss": "ciou",
    "nms_kind": "diounms", "beta_nms": 0.6, "new_coords": 1, "max_delta": 2,
}  # fmt: skip
_FASTEST_HEAD = {
    "jitter": 0.15, "ignore_thresh": 0.5, "random": 0, "scale_x_y": 1, "iou_thresh": 0.213,
    "cls_normalizer": 1, "iou_normalizer": 0.07, "iou_loss": "ciou", "nms_kind": "greedynms", "beta_nms": 0.6,
}  # fmt: skip

# Yolo-Fastest's stages: the first block's stride, the channels inside it, the channels inside later blocks,
# the channels between blocks, and the number of blocks.
_FASTEST_STAGES = (
    (1, 8, 8, 4, 2),
    (2, 24, 32, 8, 3),
    (2, 32, 48, 8, 3),
    (1, 48, 96, 16, 5),
    (2, 96, 136, 24, 5),
    (2, 136, 224, 48, 6),
)


def yolov2_coco(cfg: CfgWriter, classes: int) -> None:
    architectures.yolov2(cfg, classes, _YOLOV2_COCO_ANCHORS)


def yolov2_tiny_coco(cfg: CfgWriter, classes: int) -> None:
    architectures.tiny_body(cfg)
    cfg.conv(512, 3)
    cfg.region(classes, _YOLOV2_COCO_ANCHORS, jitter=0.2, rescore=0)


def yolov3_tiny_coco(cfg: CfgWriter, classes: int) -> None:
    # The weights were trained with this mask. Darknet's cfg was later changed to 0,1,2, with which they give
    # boxes that are too small: https://github.com/AlexeyAB/darknet/issues/1341
    architectures.tiny_heads(cfg, classes, architectures.tiny_body(cfg), (1, 2, 3), random=1)


def yolov4_tiny(cfg: CfgWriter, classes: int) -> None:
    cfg.conv(32, 3, stride=2)
    cfg.conv(64, 3, stride=2)
    for filters in (64, 128, 256):
        whole = cfg.conv(filters, 3)
        cfg.add("route", layers=-1, groups=2, group_id=1)
        first = cfg.conv(filters // 2, 3)
        cfg.route(cfg.conv(filters // 2, 3), first)
        fine = cfg.conv(filters, 1)
        cfg.route(whole, fine)
        cfg.pool()
    cfg.conv(512, 3)
    architectures.tiny_heads(cfg, classes, fine, (1, 2, 3), **_YOLOV4_HEAD)


def yolov7_tiny(cfg: CfgWriter, classes: int) -> None:
    cfg.conv(32, 3, stride=2)
    cfg.conv(64, 3, stride=2)
    stages = [_elan(cfg, 32)]
    for width in (64, 128, 256):
        cfg.pool()
        stages.append(_elan(cfg, width))

    bypass = cfg.conv(256, 1)
    cfg.route(stages[-1])
    _pyramid_pool(cfg, cfg.conv(256, 1), (5, 9, 13))
    cfg.route(bypass, cfg.conv(256, 1))
    top_down = [cfg.conv(256, 1)]
    for width, lateral in ((64, stages[2]), (32, stages[1])):
        cfg.conv(2 * width, 1)
        enlarged = cfg.add("upsample", stride=2)
        cfg.route(lateral)
        cfg.route(cfg.conv(2 * width, 1), enlarged)
        top_down.append(_elan(cfg, width))

    bottom_up = [top_down[2]]
    for width, lateral in ((64, top_down[1]), (128, top_down[0])):
        cfg.route(cfg.conv(2 * width, 3, stride=2), lateral)
        bottom_up.append(_elan(cfg, width))
    for head, features in enumerate(bottom_up):
        cfg.route(features)
        cfg.conv(128 << head, 3)
        cfg.yolo(classes, YOLOV3_ANCHORS, range(3 * head, 3 * head + 3), **_YOLOV7_HEAD)


def yolo_fastest(cfg: CfgWriter, classes: int, widening: int = 1, dropout: float = 0.15) -> None:
    last = cfg.conv(8 * widening, 3, stride=2)
    ends = []
    for stride, first_hidden, hidden, filters, blocks in _FASTEST_STAGES:
        last = _inverted_bottleneck(cfg, first_hidden * widening, filters * widening, stride)
        for _ in range(blocks - 1):
            _inverted_bottleneck(cfg, hidden * widening, filters * widening, 1)
            cfg.add("dropout", probability=dropout)
            last = cfg.add("shortcut", **{"from": -5}, activation="linear")
        ends.append(last)
    _pyramid_pool(cfg, last, (3, 5, 9))
    coarse = cfg.conv(96, 1)
    _fastest_head(cfg, classes, 96, (3, 4, 5))
    cfg.route(coarse)
    cfg.route(cfg.add("upsample", stride=2), ends[-2])
    _fastest_head(cfg, classes, 96 + 24 * widening, (0, 1, 2))


def yolo_fastest_xl(cfg: CfgWriter, classes: int) -> None:
    yolo_fastest(cfg, classes, widening=2, dropout=0.2)


def _elan(cfg: CfgWriter, width: int) -> int:
    """Add YOLOv7's block, which joins a bypass with each step of a chain of three convolutions."""
    bypass = cfg.conv(width, 1)
    cfg.route(bypass - 1)
    cfg.route(bypass, cfg.conv(width, 1), cfg.conv(width, 3), cfg.conv(width, 3))
    return cfg.conv(2 * width, 1)


def _pyramid_pool(cfg: CfgWriter, source: int, sizes: tuple[int, ...]) -> None:
    """Join the last layer, `source`, with its maxima over windows of these sizes, the largest first."""
    pools: list[int] = []
    for size in sizes:
        if pools:
            cfg.route(source)
        pools.append(cfg.add("maxpool", size=size, stride=1))
    cfg.route(*reversed(pools), source)


def _inverted_bottleneck(cfg: CfgWriter, hidden: int, filters: int, stride: int) -> int:
    cfg.conv(hidden, 1)
    cfg.conv(hidden, 3, stride=stride, groups=hidden)
    return cfg.conv(filters, 1, "linear")


def _fastest_head(cfg: CfgWriter, classes: int, channels: int, mask: tuple[int, ...]) -> None:
    for _ in range(2):
        cfg.conv(channels, 5, groups=channels)
        cfg.conv(channels, 1, "linear")
    cfg.yolo(classes, _FASTEST_ANCHORS, mask, **_FASTEST_HEAD)
