"""The built-in networks, as short functions that write cfg sections. `table` gives them their names."""

from collections.abc import Callable, Sequence

from anchorkit.network.cfg import Section, section

# Stock anchors: grid cells for [region], input pixels for [yolo].
YOLOV2_ANCHORS = "1.3221,1.73145, 3.19275,4.00944, 5.05587,8.09892, 9.47112,4.84053, 11.2364,10.0071"
YOLOV2_TINY_ANCHORS = "1.08,1.19, 3.42,4.41, 6.63,11.38, 9.42,5.11, 16.62,10.52"
YOLOV3_ANCHORS = "10,13, 16,30, 33,23, 30,61, 62,45, 59,119, 116,90, 156,198, 373,326"
YOLOV3_TINY_ANCHORS = "10,14, 23,27, 37,58, 81,82, 135,169, 344,319"
_THREE_MASKS = (6, 7, 8), (3, 4, 5), (0, 1, 2)

_REGION_OPTIONS: dict[str, float] = {
    "num": 5, "coords": 4, "softmax": 1, "bias_match": 1, "rescore": 1, "thresh": 0.6, "jitter": 0.3,
    "random": 1, "object_scale": 5, "noobject_scale": 1, "class_scale": 1, "coord_scale": 1,
}  # fmt: skip

# MobileNetV2's stages: expansion, channels, blocks, stride of the first block.
MOBILENET_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class CfgWriter:
    """Sections under construction. Each method returns the index of the last layer it added."""

    def __init__(self, side: int) -> None:
        net = section("net", batch=1, subdivisions=1, width=side, height=side, channels=3)
        self.sections: list[Section] = [net.updated(momentum=0.9, decay=0.0005, learning_rate=0.001)]

    def add(self, name: str, **options: object) -> int:
        self.sections.append(section(name, **options))
        return len(self.sections) - 2

    def conv(self, filters: int, size: int, activation: str = "leaky", stride: int = 1, **more: int) -> int:
        options = {"filters": filters, "size": size, "stride": stride, "pad": 1, **more}
        return self.add("convolutional", batch_normalize=1, **options, activation=activation)

    def separable(self, channels: int, filters: int) -> int:
        self.conv(channels, 5, "relu", groups=channels)
        return self.conv(filters, 1, "relu")

    def residual(self, channels: int) -> int:
        """Add a separable convolution with no rectifier inside, and a shortcut round it."""
        self.conv(channels, 5, "linear", groups=channels)
        self.conv(channels, 1, "relu")
        return self.add("shortcut", **{"from": -3}, activation="linear")

    def linear(self, filters: int, activation: str = "linear") -> int:
        return self.add("convolutional", filters=filters, size=1, stride=1, pad=1, activation=activation)

    def pool(self, stride: int = 2) -> int:
        return self.add("maxpool", size=2, stride=stride)

    def route(self, *layers: int) -> int:
        here = len(self.sections) - 1
        return self.add("route", layers=",".join(str(layer - here) for layer in layers))

    def passthrough(self, fine: int, filters: int, activation: str, *coarse: int) -> int:
        self.route(fine)
        self.conv(filters, 1, activation)
        return self.route(self.add("reorg", stride=2), *coarse)

    def region(self, classes: int, anchors: str, **changes: float) -> int:
        self.linear(5 * (classes + 5))
        return self.add("region", anchors=anchors, classes=classes, **_REGION_OPTIONS | changes)

    def yolo(self, classes: int, anchors: str, mask: Sequence[int], **more: object) -> int:
        # With `new_coords`, the sigmoid belongs to the convolution instead of the head.
        self.linear(len(mask) * (classes + 5), "logistic" if more.get("new_coords") else "linear")
        return self.add(
            "yolo", mask=",".join(map(str, mask)), anchors=anchors, classes=classes, num=len(anchors.split()),
            **{"jitter": 0.3, "ignore_thresh": 0.7, "truth_thresh": 1, **more},
        )  # fmt: skip


def darknet19_body(cfg: CfgWriter) -> int:
    """Add eighteen convolutions, and return the last layer at stride 16."""
    cfg.conv(32, 3)
    ends = []
    for filters, bottlenecks in ((64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)):
        cfg.pool()
        last = cfg.conv(filters, 3)
        for _ in range(bottlenecks):
            cfg.conv(filters // 2, 1)
            last = cfg.conv(filters, 3)
        ends.append(last)
    return ends[-2]


def tiny_body(cfg: CfgWriter) -> int:
    """Add seven convolutions, and return the last layer at stride 16."""
    ends = []
    for filters in (16, 32, 64, 128, 256, 512):
        ends.append(cfg.conv(filters, 3))
        cfg.pool(2 if filters < 512 else 1)
    cfg.conv(1024, 3)
    return ends[-2]


def mobilenet_body(cfg: CfgWriter) -> tuple[int, int, int]:
    """Add MobileNetV2, and return its layers at strides 8, 16 and 32. OpenCV 4 has no ReLU6, so use ReLU."""
    channels = 32
    last = cfg.conv(channels, 3, "relu", stride=2)
    ends = []
    for expansion, filters, blocks, stride in MOBILENET_STAGES:
        for block in range(blocks):
            hidden = channels * expansion
            if expansion > 1:
                cfg.conv(hidden, 1, "relu")
            cfg.conv(hidden, 3, "relu", stride=1 if block else stride, groups=hidden)
            last = cfg.conv(filters, 1, "linear")
            if block:
                last = cfg.add("shortcut", **{"from": -4}, activation="linear")
            channels = filters
        ends.append(last)
    return ends[2], ends[4], ends[6]


def darknet53_body(cfg: CfgWriter) -> tuple[int, int, int]:
    """Add fifty-two convolutions, and return the layers at strides 8, 16 and 32."""
    last = cfg.conv(32, 3)
    ends = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        cfg.conv(filters, 3, stride=2)
        for _ in range(blocks):
            cfg.conv(filters // 2, 1)
            cfg.conv(filters, 3)
            last = cfg.add("shortcut", **{"from": -3}, activation="linear")
        ends.append(last)
    return ends[2], ends[3], ends[4]


def classifier(body: Callable[[CfgWriter], object]) -> Callable[[CfgWriter, int], None]:
    """Return a function that writes this body, and ends it as a classifier."""

    def write(cfg: CfgWriter, classes: int) -> None:
        body(cfg)
        cfg.linear(classes)
        cfg.add("avgpool")
        cfg.add("softmax", groups=1)

    return write


def yolov2(cfg: CfgWriter, classes: int, anchors: str = YOLOV2_ANCHORS) -> None:
    fine = darknet19_body(cfg)
    cfg.conv(1024, 3)
    cfg.passthrough(fine, 64, "leaky", cfg.conv(1024, 3))
    cfg.conv(1024, 3)
    cfg.region(classes, anchors)


def yolov2_tiny(cfg: CfgWriter, classes: int) -> None:
    tiny_body(cfg)
    cfg.conv(1024, 3)
    cfg.region(classes, YOLOV2_TINY_ANCHORS, jitter=0.2)


def tiny_heads(cfg: CfgWriter, classes: int, fine: int, fine_mask: Sequence[int], **options: object) -> None:
    """Add the two heads of YOLOv3-tiny and YOLOv4-tiny. `fine` is the body's layer at stride 16."""
    coarse = cfg.conv(256, 1)
    cfg.conv(512, 3)
    cfg.yolo(classes, YOLOV3_TINY_ANCHORS, (3, 4, 5), **options)
    cfg.route(coarse)
    cfg.conv(128, 1)
    cfg.route(cfg.add("upsample", stride=2), fine)
    cfg.conv(256, 3)
    cfg.yolo(classes, YOLOV3_TINY_ANCHORS, fine_mask, **options)


def yolov3_tiny(cfg: CfgWriter, classes: int) -> None:
    tiny_heads(cfg, classes, tiny_body(cfg), (0, 1, 2), random=1)


def yolov3(cfg: CfgWriter, classes: int) -> None:
    coarser = None
    for features, width, mask in zip(
        reversed(darknet53_body(cfg)), (512, 256, 128), _THREE_MASKS, strict=True
    ):
        if coarser is not None:
            cfg.route(coarser)
            cfg.conv(width, 1)
            cfg.route(cfg.add("upsample", stride=2), features)
        for _ in range(3):
            coarser = cfg.conv(width, 1)
            cfg.conv(2 * width, 3)
        cfg.yolo(classes, YOLOV3_ANCHORS, mask, random=1)


def yolov2_mobile(cfg: CfgWriter, classes: int) -> None:
    finest, fine, _ = mobilenet_body(cfg)
    cfg.conv(256, 1, "relu")
    coarse = cfg.separable(256, 256)
    # The reorg scatters positions over the map, so it cannot say where in a cell a small object is.
    # Two strided convolutions bring the finer maps down in place, beside it.
    cfg.route(finest)
    cfg.route(cfg.conv(64, 3, "relu", stride=2), fine)
    in_place = cfg.conv(192, 3, "relu", stride=2)
    cfg.passthrough(fine, 8, "relu", in_place, coarse)
    cfg.conv(256, 1, "relu")
    cfg.conv(256, 3, "relu")
    # The loss's gradient fades with the confidence. At the stock scales, background pushes a rare
    # anchor's confidence so low that a short run never lifts it again.
    cfg.region(classes, YOLOV2_ANCHORS, object_scale=10, noobject_scale=0.25, coord_scale=2, random=0)


def yolov3_mobile(cfg: CfgWriter, classes: int) -> None:
    width = 96
    coarser = None
    for features, mask in zip(reversed(mobilenet_body(cfg)), _THREE_MASKS, strict=True):
        if coarser is not None:
            cfg.route(coarser)
            cfg.route(cfg.add("upsample", stride=2), features)
        cfg.conv(width, 1, "relu")
        coarser = cfg.residual(width)
        cfg.residual(width)
        cfg.yolo(classes, YOLOV3_ANCHORS, mask, scale_x_y=2)


def demo_detector(cfg: CfgWriter, classes: int) -> None:
    """Add a network that learns the demo's shapes in seconds, with heads of stride 16 and 8 to suit them."""
    for filters in (16, 32, 64):
        cfg.conv(filters, 3, stride=2)
    fine = cfg.conv(64, 3)
    cfg.conv(128, 3, stride=2)
    coarse = cfg.conv(64, 1)
    cfg.conv(128, 3)
    cfg.yolo(classes, YOLOV3_TINY_ANCHORS, (3, 4, 5), scale_x_y=2)
    cfg.route(coarse)
    cfg.route(cfg.add("upsample", stride=2), fine)
    cfg.conv(64, 3)
    cfg.yolo(classes, YOLOV3_TINY_ANCHORS, (0, 1, 2), scale_x_y=2)
