"""Every number in the training recipe. A checkpoint stores the recipe, so a resumed run keeps its own."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

_RAMP_EPOCHS = 40, 70  # The regularisation ramp starts at the first, and is complete at the second.
# An epoch counts as at least this many images, since a few repeat long before the network can detect.
_LEAST_EPOCH = 400


class Sides(NamedTuple):
    """The inputs that suit a model of any size. A side is the root of an input's area."""

    for_large_boxes: int  # However large the boxes are, they ask for at least this side.
    for_ten_minutes: int  # This is the most that it can afford in that time on a CPU.
    most_enlargement: float = 1  # A longer run may pass the limits of the data by up to this factor.
    in_float32: float = math.inf  # A run in float32 on a CPU then fits in 4 GB.


@dataclass(frozen=True)
class Optimiser:
    """AdamW's settings, and the schedule of its learning rate."""

    batch: int = 8
    learning_rate: float = 2e-3
    pretrained_rate: float = 0.8  # Layers that start trained take this multiple of the learning rate.
    new_layer_rate: float = 2.0  # New layers that follow trained ones take this multiple.
    bias_rate: float = 3.0  # Biases and batch norm's scales take this multiple of their layer's rate.
    # Adam moves every weight by about the rate, so an output with more inputs than this is slowed to match.
    output_width: int = 96
    warm_up_steps: int = 25
    decay_share: float = 0.6  # The rate falls over this last share of the schedule.
    final_rate: float = 0.02  # It ends at this multiple of its peak.
    beta2: float = 0.99
    weight_decay: float = 0.01
    max_gradient_norm: float = 10.0
    mixed_precision: bool = False  # In a model's own recipe, it means wherever the processor has bfloat16.
    # Whole images have noisier statistics than mosaics, so batch norm may keep those once mosaic is closed.
    freeze_norms: bool = False

    def rate_share(self, step: int, progress: float) -> float:
        """Return the share of the peak rate: a linear warm-up, a level stretch, and a linear fall."""
        left = min(1, (1 - progress) / self.decay_share)
        return min(1, step / self.warm_up_steps) * (self.final_rate + (1 - self.final_rate) * left)


@dataclass(frozen=True)
class Augmentation:
    """How the pictures and their size vary."""

    mosaic: float = 1.0  # This is its chance.
    # Whether to multiply that by the chance that a tile shows a box whole. Cut boxes teach wrong edges.
    spare_large_boxes: bool = False
    close_mosaic: float = 0.9  # Mosaic stops, and the input takes its final size, at this share of the run.
    zoom: tuple[float, float] = (0.7, 1.4)
    shift: float = 0.1
    flip: float = 0.5  # This is its chance, where the network allows it.
    stretch: float = 0.1  # One side grows by up to this share, and the other shrinks.
    gain: float = 0.25
    saturation: float = 0.4
    hue_degrees: float = 10.0  # It is small, since colour may be what tells classes apart.

    # With multi-scale, the input varies over YOLOv2's range.
    scales: tuple[float, float] = (320 / 416, 608 / 416)
    steps_per_scale: int = 10
    # Without it, the input grows from this share of its sides, so that early steps are cheap.
    first_scale: float = 0.5
    least_side: int = 192
    crop_share: float = 0.5  # This much of the reduction is by cropping, and the rest by shrinking.

    # The regularisation ramp brings these in once the images have often been seen, against overfitting.
    widening: float = 0.0  # Zoom, stretch, gain and saturation vary by this share more.
    mixup: float = 0.0  # This is the chance that a mosaic is blended with a second.
    drop_path: float = 0.0  # This is the chance that a picture skips a residual block.

    def ramped(self, images_seen: int, epoch_images: int) -> "Augmentation":
        """Return the augmentation as far as the regularisation ramp has brought it in."""
        first, last = _RAMP_EPOCHS
        epochs = images_seen / max(epoch_images, _LEAST_EPOCH)
        share = min(1, max(0, (epochs - first) / (last - first)))
        wider = 1 + share * self.widening
        return replace(
            self,
            zoom=(self.zoom[0] ** wider, self.zoom[1] ** wider),
            stretch=self.stretch * wider,
            gain=self.gain * wider,
            saturation=self.saturation * wider,
            mixup=self.mixup * share,
            drop_path=self.drop_path * share,
        )


@dataclass(frozen=True)
class LossSettings:
    """The loss's name in `training.losses.LOSSES`, and the weights of our own losses."""

    name: str = "anchorkit"
    anchor_ratio: float = 3.0
    box_weight: float = 2.0
    edge_weight: float = 2.0
    object_weight: float = 1.0
    class_weight: float = 0.5
    focal_gamma: float = 2.0
    # In SimOTA, a slot's objectness learns its IoU over that of its box's best slot, to this power.
    rank_power: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """How a model is trained."""

    optimiser: Optimiser = Optimiser()
    augmentation: Augmentation = Augmentation()
    loss: LossSettings = LossSettings()

    def with_optimiser(self, **changes: Any) -> "Recipe":
        return replace(self, optimiser=replace(self.optimiser, **changes))

    def with_augmentation(self, **changes: Any) -> "Recipe":
        return replace(self, augmentation=replace(self.augmentation, **changes))

    def without_augmentation(self) -> "Recipe":
        """Return the recipe that shows every picture as it is, at one size."""
        return replace(self.with_optimiser(freeze_norms=False), augmentation=_NO_AUGMENTATION)


_NO_AUGMENTATION = Augmentation(
    close_mosaic=0, zoom=(1, 1), shift=0, flip=0, stretch=0, gain=0, saturation=0, hue_degrees=0
)
# This is for a network that starts from YOLOX's weights, and so already detects.
YOLOX_RECIPE = Recipe(
    Optimiser(pretrained_rate=0.4, mixed_precision=True, freeze_norms=True),
    Augmentation(spare_large_boxes=True),
    LossSettings("simota", box_weight=4.0, edge_weight=4.0, class_weight=1.0, rank_power=2.0),
)
# A classifier's random crops do the zooming and shifting.
CLASSIFIER_RECIPE = Recipe(
    Optimiser(batch=32, learning_rate=1e-3, bias_rate=1, weight_decay=0.05),
    Augmentation(zoom=(1, 1), shift=0, stretch=0),
)
