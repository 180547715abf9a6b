"""The classes of COCO and of PASCAL VOC, which spell six of the same things differently."""

import re

COCO = (
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow",
    "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee",
    "skis", "snowboard", "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard",
    "tennis racket", "bottle", "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple",
    "sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch",
    "potted plant", "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard",
    "cell phone", "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase",
    "scissors", "teddy bear", "hair drier", "toothbrush",
)  # fmt: skip
VOC = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable",
    "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
)  # fmt: skip

_VOC_SPELLINGS = {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}
DARKNET_COCO = tuple(_VOC_SPELLINGS.get(name, name) for name in COCO)  # Darknet keeps VOC's spellings.


def _squeezed(name: str) -> str:
    return re.sub("[ _/-]", "", name.lower())


_COCO_SPELLINGS = {
    _squeezed(spelling): name
    for name, darknets in zip(COCO, DARKNET_COCO, strict=True)
    for spelling in (name, darknets)
}


def coco_spelling(name: str) -> str | None:
    """Return COCO's name for a class that VOC, Darknet or COCO calls `name`, or None for any other class.

    Letter case and the separators between words do not matter, so `Traffic_Light` is `traffic light`.
    """
    return _COCO_SPELLINGS.get(_squeezed(name))
