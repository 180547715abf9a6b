"""The table of named models: the networks that anchorkit builds, and those with published weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from anchorkit.data.standard_names import VOC
from anchorkit.errors import AnchorkitError
from anchorkit.models import architectures, imagenet, published, published_networks
from anchorkit.models.architectures import CfgWriter, classifier
from anchorkit.models.published import Published
from anchorkit.models.recipe import YOLOX_RECIPE, Augmentation, Optimiser, Recipe, Sides
from anchorkit.network import Network
from anchorkit.network.weights import Weights


@dataclass(frozen=True)
class BuiltIn:
    """A named model, with all that training needs to know about it.

    Attributes:
        write: Adds the layers to a cfg, for a number of classes. YOLOX has None: its file holds its network.
        backbone: The name of the classifier that shares a detector's first layers, if there is one.
        side: The input's width and height.
        sides: If it is given, `train` chooses the input size from the data instead, within these.
        pretrained: Gives published weights for the network's first layers.
        frozen: How many of the first layers do not learn, if they start trained.
        recipe: The recipe for a run that starts from trained weights.
        published: The whole model's weights as its authors published them, if the name stands for those.
    """

    write: Callable[[CfgWriter, int], None] | None
    backbone: str | None = None
    side: int = 416
    sides: Sides | None = None
    pretrained: Callable[[Network], Weights] | None = None
    frozen: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    published: Published | None = None

    @property
    def is_detector(self) -> bool:
        return self.published.detects if self.published else self.backbone is not None

    @property
    def classes(self) -> int:
        """The published model's number of classes. A network without weights is shown with VOC's."""
        return len(self.published.names if self.published else VOC)

    def build(self, classes: int) -> Network:
        """Return the network for this many classes."""
        if self.write is None:
            raise AnchorkitError("this model's network is in its published file", "Use `load_model`.")
        cfg = CfgWriter(self.side)
        self.write(cfg, classes)
        return Network(cfg.sections)


# The stem, the first two stages and the step down to stride 8 hold general features, and cost most to train.
_MOBILENET_FROZEN = 12

# This row serves for a user's own YOLOX file too. Its authors trained YOLOX-Nano at sides from 320.
YOLOX = BuiltIn(None, sides=Sides(320, 608, most_enlargement=1.3, in_float32=560), recipe=YOLOX_RECIPE)

DEFAULT_MODEL = "yolox-nano"
# These stand in for it, by kind of head.
IMAGENET_MODELS = {"yolo": "yolov3-mobile", "region": "yolov2-mobile"}
MODELS = {
    "yolox-nano": replace(YOLOX, published=published.YOLOX_NANO),
    "yolox-tiny": replace(YOLOX, sides=Sides(320, 480), published=published.YOLOX_TINY),
    "yolox-s": replace(YOLOX, side=640, sides=Sides(320, 416), published=published.YOLOX_S),
    "yolo-fastest": BuiltIn(published_networks.yolo_fastest, side=320, published=published.YOLO_FASTEST),
    "yolo-fastest-xl": BuiltIn(
        published_networks.yolo_fastest_xl, side=320, published=published.YOLO_FASTEST_XL
    ),
    "yolov2-voc": BuiltIn(architectures.yolov2, "darknet19", published=published.YOLOV2_VOC),
    "yolov2-coco": BuiltIn(published_networks.yolov2_coco, "darknet19", published=published.YOLOV2_COCO),
    "yolov2-tiny-voc": BuiltIn(
        architectures.yolov2_tiny, "darknet-tiny", published=published.YOLOV2_TINY_VOC
    ),
    "yolov2-tiny-coco": BuiltIn(
        published_networks.yolov2_tiny_coco, "darknet-tiny", published=published.YOLOV2_TINY_COCO
    ),
    "yolov3-tiny-coco": BuiltIn(
        published_networks.yolov3_tiny_coco, "darknet-tiny", published=published.YOLOV3_TINY_COCO
    ),
    "yolov4-tiny-coco": BuiltIn(published_networks.yolov4_tiny, published=published.YOLOV4_TINY_COCO),
    "yolov7-tiny-coco": BuiltIn(published_networks.yolov7_tiny, published=published.YOLOV7_TINY_COCO),
    "darknet19-imagenet": BuiltIn(
        classifier(architectures.darknet19_body), side=224, published=published.DARKNET19_IMAGENET
    ),
    "yolov3-mobile": BuiltIn(
        architectures.yolov3_mobile,
        "mobilenetv2",
        sides=Sides(0, 416),
        pretrained=imagenet.backbone_weights,
        frozen=_MOBILENET_FROZEN,
        # This was measured on this model alone. Frozen norms absorb no step of Adam, which wider layers may
        # not bear. The ramp adds AP50 on long runs of a small set, and changes nothing on an easy one.
        recipe=Recipe(Optimiser(freeze_norms=True), Augmentation(widening=0.6, mixup=0.4, drop_path=0.15)),
    ),
    "yolov2-mobile": BuiltIn(
        architectures.yolov2_mobile,
        "mobilenetv2",
        pretrained=imagenet.backbone_weights,
        frozen=_MOBILENET_FROZEN,
    ),
    "yolov2": BuiltIn(architectures.yolov2, "darknet19"),
    "yolov2-tiny": BuiltIn(architectures.yolov2_tiny, "darknet-tiny"),
    "yolov3": BuiltIn(architectures.yolov3, "darknet53"),
    "yolov3-tiny": BuiltIn(architectures.yolov3_tiny, "darknet-tiny"),
    "darknet19": BuiltIn(classifier(architectures.darknet19_body), side=224),
    "darknet53": BuiltIn(classifier(architectures.darknet53_body), side=224),
    "darknet-tiny": BuiltIn(classifier(architectures.tiny_body), side=224),
    "mobilenetv2": BuiltIn(classifier(architectures.mobilenet_body), side=224),
}
DETECTORS = [name for name, row in MODELS.items() if row.is_detector]
CLASSIFIERS = [name for name, row in MODELS.items() if not (row.is_detector or row.published)]
