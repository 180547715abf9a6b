"""Each framework's convention for anchors, in one table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from anchorkit.anchors import paste, stock
from anchorkit.anchors.matching import BEST, BY_RATIO, Rule, best_and_over, in_place
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Resize, ShortSide, Size


@dataclass(frozen=True, eq=False)
class Target:
    """`strides` are in the order in which the framework lists its heads. `current` is in input pixels."""

    name: str
    write: Callable[[paste.HeadAnchors], str]
    where: str
    resize: Resize
    strides: tuple[float, ...]
    k: int
    current: Floats | None = None
    rule: Rule = BEST
    cells: bool = False  # its unit is the grid cell
    equal: bool = False  # every head has the same number of anchors
    whole_pixels: bool = False
    only: tuple[int, ...] = ()  # the values of k that it takes, if not any
    most_heads: int = 8
    ratios: int = 0  # over 0 if anchors are every size by this many ratios
    even_sides: bool = False
    head_inputs: int = 1_024  # weights in one filter of an output layer, averaged over the heads
    classes: int | None = None

    @property
    def k_step(self) -> int:
        """k must be a multiple of this."""
        return (len(self.strides) if self.equal else 1) * (self.ratios or 1)

    def for_k(self, k: int) -> "Target":
        """Return the target as it is with k anchors: keras-yolo3 builds its tiny network if given six."""
        if self.name != "keras-yolo3" or k != 6:
            return self
        return replace(self, strides=(32.0, 16.0), current=stock.YOLOV3_TINY)

    def check_k(self, k: int) -> None:
        if self.only and k not in self.only:
            allowed = " or ".join(map(str, self.only))
            raise AnchorkitError(f"{self.name} assumes {allowed} anchors, not {k}", f"Use -k {allowed}.")
        if k % self.k_step or k < len(self.strides):
            grid = f" of every size by {self.ratios} ratios" if self.ratios else ""
            shape = f"{len(self.strides)} heads{grid}"
            wanted = f"a multiple of {self.k_step}" if self.k_step > 1 else f"at least {len(self.strides)}"
            raise AnchorkitError(f"{k} anchors do not fit {self.name}'s {shape}", f"Make -k {wanted}.")

    def head_parameters(self, k: int, classes: int) -> int:
        """Count the weights and biases that k anchors take in the output layers."""
        if self.ratios:  # one class-blind head, shared by the levels
            return k // len(self.strides) * 5 * (self.head_inputs + 1)
        return k * (classes + 5) * (self.head_inputs + 1)


_FINE_FIRST, _COARSE_FIRST = (8.0, 16.0, 32.0), (32.0, 16.0, 8.0)


def _square(side: int, mode: str = "stretch") -> Resize:
    return Resize(Size(side, side), mode)


ANY = Target("a single head", paste.cells_and_pixels, "", Resize(), (32.0,), 5, most_heads=1)
_YOLOV2 = Target(
    "yolov2", paste.darknet_region, "In the cfg", Resize(), (32.0,), 5, stock.YOLOV2, cells=True, most_heads=1
)
_YOLOV3 = Target(
    "yolov3", paste.darknet_yolo, "In the cfg", Resize(), _COARSE_FIRST, 9, stock.YOLOV3, head_inputs=597
)
_YOLOV5 = replace(
    _YOLOV3,
    name="yolov5",
    write=paste.yolov5,
    where="In the model's YAML; train with --cfg and --noautoanchor",
    resize=_square(640, "letterbox"),
    strides=_FINE_FIRST,
    rule=BY_RATIO,
    equal=True,
    head_inputs=299,
)
_DETECTRON2 = Target(
    "detectron2",
    paste.detectron2,
    "In the config of a model with a feature pyramid",
    ShortSide(Size(1333, 800)),
    (4.0, 8.0, 16.0, 32.0, 64.0),
    15,
    stock.PYRAMID,
    in_place(0.7, offset=0),
    equal=True,
    ratios=3,
    head_inputs=256,
)

TARGETS = {
    target.name: target
    for target in (
        _YOLOV2,
        _YOLOV3,
        replace(
            _YOLOV3, name="yolov3-tiny", strides=(32.0, 16.0), k=6, current=stock.YOLOV3_TINY, head_inputs=384
        ),
        replace(
            _YOLOV3,
            name="yolov4",
            resize=_square(608),
            strides=_FINE_FIRST,
            current=stock.YOLOV4,
            rule=best_and_over(0.213),
        ),
        _YOLOV5,
        replace(_YOLOV5, name="yolov7", current=stock.YOLOV4, head_inputs=597),
        replace(_YOLOV5, name="mmyolo", write=paste.mmyolo, where="In the config"),
        replace(
            _YOLOV3,
            name="mmdet",
            write=paste.mmdet,
            where="In the config",
            resize=_square(608, "letterbox"),
            rule=in_place(0.5, offset=0.5),
            equal=True,
        ),
        replace(
            _YOLOV3,
            name="paddle",
            write=paste.paddle,
            where="In the config, in place of both copies",
            resize=_square(608),
            whole_pixels=True,
        ),
        replace(
            _YOLOV3,
            name="keras-yolo3",
            write=paste.keras_yolo3,
            where="As the one line of yolo_anchors.txt",
            resize=_square(416, "letterbox"),
            equal=True,
            only=(9, 6),
        ),
        replace(
            _YOLOV3,
            name="tao",
            write=paste.tao,
            where="In yolov3_config or yolov4_config",
            resize=_square(416, "letterbox"),
            current=None,
            most_heads=3,
        ),
        replace(
            _YOLOV2,
            name="k210",
            write=paste.k210,
            where="In the MaixPy script, for a model trained with them",
            resize=_square(224),
            current=None,
            only=(5,),
        ),
        replace(
            _YOLOV2,
            name="stm32",
            write=paste.stm32,
            where="In user_config.yaml, for tiny_yolo_v2 (st_yolo_lc_v1 needs --strides 16)",
            current=None,
        ),
        replace(
            _DETECTRON2,
            name="torchvision",
            write=paste.torchvision,
            where="As rpn_anchor_generator of a Faster R-CNN with a feature pyramid",
            whole_pixels=True,
            even_sides=True,
        ),
        _DETECTRON2,
        replace(
            _DETECTRON2,
            name="tensorflow",
            write=paste.tensorflow,
            where="In first_stage_anchor_generator",
            resize=ShortSide(Size(1024, 600)),
            strides=(16.0,),
            k=12,
            current=stock.TENSORFLOW,
            most_heads=1,
            head_inputs=512,
        ),
    )
}
