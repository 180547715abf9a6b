"""The table of built-in models."""

from collections.abc import Callable
from dataclasses import dataclass, field

from anchorkit.models import architectures, imagenet
from anchorkit.models.architectures import CfgWriter, classifier
from anchorkit.models.recipe import Augmentation, Optimiser, Recipe
from anchorkit.network import Network
from anchorkit.network.weights import Weights


@dataclass(frozen=True)
class BuiltIn:
    """A built-in model, with all that training needs to know about it.

    Attributes:
        write: Adds the layers to a cfg, for a number of classes.
        backbone: The name of the classifier that shares a detector's first layers, if any.
        side: The input's width and height.
        any_size: Whether `train` chooses the input size from the data instead.
        pretrained: Gives published weights for the network's first layers.
        frozen: How many of the first layers do not learn, if they start trained.
        recipe: The recipe for a run that starts from trained weights.
    """

    write: Callable[[CfgWriter, int], None]
    backbone: str | None = None
    side: int = 416
    any_size: bool = False
    pretrained: Callable[[Network], Weights] | None = None
    frozen: int = 0
    recipe: Recipe = field(default_factory=Recipe)

    def build(self, classes: int) -> Network:
        """Return the network for this many classes."""
        cfg = CfgWriter(self.side)
        self.write(cfg, classes)
        return Network(cfg.sections)


# The stem, the first two stages and the step down to stride 8 hold general features, and cost most to train.
_MOBILENET_FROZEN = 12

DEFAULT_MODEL = "yolov3-mobile"
MODELS = {
    "yolov3-mobile": BuiltIn(
        architectures.yolov3_mobile,
        "mobilenetv2",
        any_size=True,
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
CLASSIFIERS = [name for name in MODELS if any(row.backbone == name for row in MODELS.values())]
DETECTORS = [name for name in MODELS if name not in CLASSIFIERS]
