"""The weights that other authors have published: their addresses, digests, classes and licences.

docs/models.md names the public sources of each digest.
"""

from dataclasses import dataclass
from typing import NamedTuple

from anchorkit.data.names import numbered_names
from anchorkit.data.standard_names import COCO, DARKNET_COCO, VOC
from anchorkit.models.downloads import PublishedFile


class Cost(NamedTuple):
    """A network's parameters, and its floating-point operations for one image."""

    parameters: int
    flops: int


@dataclass(frozen=True)
class Published:
    """A trained model, as its authors offer it.

    Attributes:
        file: The weights: a Darknet weights file, or YOLOX's ONNX file.
        dataset: What it was trained on.
        names: Its classes, as its authors spell them.
        licence: The licence of the authors' repository.
        source: The authors' page.
        detects: Whether it is a detector. If not, it is a classifier.
        stated_cost: The authors' own figures, for a network that is unknown until its file is here.
    """

    file: PublishedFile
    dataset: str
    names: tuple[str, ...]
    licence: str
    source: str
    detects: bool = True
    stated_cost: Cost | None = None


_YOLO_LICENCE = "YOLO License"  # It puts the work in the public domain.


def _yolox(name: str, size: int, digest: str, cost: Cost) -> Published:
    page = "https://github.com/Megvii-BaseDetection/YOLOX"
    file = PublishedFile((f"{page}/releases/download/0.1.1rc0/{name}",), size, digest)
    return Published(file, "COCO", COCO, "Apache-2.0", page, stated_cost=cost)


def _fastest(name: str, size: int, digest: str) -> Published:
    repository = "dog-qiuqiu/Yolo-Fastest"
    folder = "96a2900d163196c396e73f3fdab04ca4dd9a2f70/ModelZoo/yolo-fastest-1.1_coco"
    file = PublishedFile((f"https://raw.githubusercontent.com/{repository}/{folder}/{name}",), size, digest)
    return Published(file, "COCO", DARKNET_COCO, _YOLO_LICENCE, f"https://github.com/{repository}")


def _alexeyab(name: str, size: int, digest: str, *other_addresses: str) -> Published:
    page = "https://github.com/AlexeyAB/darknet"
    file = PublishedFile((f"{page}/releases/download/yolov4/{name}", *other_addresses), size, digest)
    return Published(file, "COCO", DARKNET_COCO, _YOLO_LICENCE, page)


def _pjreddie(name: str, size: int, digest: str | None, dataset: str, former_name: str = "") -> Published:
    """Joseph Redmon's files have moved to a new host, and the old one has at times given a web page."""
    names = {"COCO": DARKNET_COCO, "VOC": VOC, "ImageNet": numbered_names(1000)}[dataset]
    hosts = "https://data.pjreddie.com/files", "https://pjreddie.com/media/files"
    addresses = tuple(f"{host}/{file}" for file in (name, former_name) if file for host in hosts)
    file = PublishedFile(addresses, size, digest)
    page = "https://pjreddie.com/darknet/"
    return Published(file, dataset, names, _YOLO_LICENCE, page, detects=dataset != "ImageNet")


YOLOX_NANO = _yolox(
    "yolox_nano.onnx",
    3_659_407,
    "sha256:c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    Cost(910_000, 1_080_000_000),
)
YOLOX_TINY = _yolox(
    "yolox_tiny.onnx",
    20_219_662,
    "sha256:427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
    Cost(5_060_000, 6_450_000_000),
)
YOLOX_S = _yolox(
    "yolox_s.onnx",
    35_858_002,
    "sha256:c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
    Cost(9_000_000, 26_800_000_000),
)
YOLO_FASTEST = _fastest(
    "yolo-fastest-1.1.weights",
    1_384_268,
    "sha256:1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890",
)
YOLO_FASTEST_XL = _fastest(
    "yolo-fastest-1.1-xl.weights",
    3_693_964,
    "sha256:fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5",
)
# The sources give this digest for the file's former name, so that name is tried too.
YOLOV2_VOC = _pjreddie(
    "yolov2-voc.weights",
    202_704_260,
    "sha1:1cc1a7f8ad12d563d85b76e9de025dc28ac397bb",
    "VOC",
    former_name="yolo-voc.weights",
)
YOLOV2_COCO = _pjreddie(
    "yolov2.weights",
    203_934_260,
    "sha256:d9945162ed6f54ce1a901e3ec537bdba4d572ecae7873087bd730e5a7942df3f",
    "COCO",
)
YOLOV2_TINY_VOC = _pjreddie(
    "yolov2-tiny-voc.weights", 63_471_556, "sha1:24b4bd049fc4fa5f5e95f684a8967e65c625dff9", "VOC"
)
YOLOV2_TINY_COCO = _pjreddie(
    "yolov2-tiny.weights",
    44_948_600,
    "sha256:16f4e870f1aed83f0089cb69bfda6b53cb7b2a4a01721be56eaf5c899dfac45f",
    "COCO",
)
YOLOV3_TINY_COCO = _pjreddie(
    "yolov3-tiny.weights",
    35_434_956,
    "sha256:dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
    "COCO",
)
YOLOV4_TINY_COCO = _alexeyab(
    "yolov4-tiny.weights",
    24_251_276,
    "sha256:cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
)
YOLOV7_TINY_COCO = _alexeyab(
    "yolov7-tiny.weights",
    24_967_560,
    "sha256:06be302b1564f2e2c3e1db1f5ec02477ac05d0ae82405a8c1b2b8e4111101b66",
    "https://github.com/WongKinYiu/yolov7/releases/download/v0.1/yolov7-tiny.weights",
)
# No public source gives this file's digest. Its length is what the network needs after the short header.
DARKNET19_IMAGENET = _pjreddie("darknet19.weights", 83_427_120, None, "ImageNet")
