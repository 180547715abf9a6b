"""Every number in the training recipe."""

from dataclasses import dataclass, replace

from anchorkit.errors import AnchorkitError
from anchorkit.training.distributed import ProcessGroup

MAX_BATCH = 1_024
_HARDENING_EPOCHS = 40, 70  # where it starts, and where it is whole
_LEAST_EPOCH = 400  # in images, since a few images repeat long before the network has learnt to detect


@dataclass(frozen=True)
class Recipe:
    batch: int = 8
    learning_rate: float = 2e-3
    pretrained_rate: float = 0.8  # of the learning rate, for layers that start trained
    fresh_rate: float = 2.0  # and for the new layers of a [yolo] network that follow those
    bias_rate: float = 3.0  # of their layer's rate, for biases and batch norm's scales
    # Adam moves every weight by about the rate, so an output with more inputs than this is slowed in step.
    output_width: int = 96
    falling_share: float = 0.6  # the end of the schedule, over which the rate falls
    final_rate: float = 0.02  # of the learning rate, where it ends
    second_moment_decay: float = 0.99
    weight_decay: float = 0.01
    warm_up_steps: int = 25
    max_gradient_norm: float = 10.0
    mixed_precision: bool = False

    # Augmentation.
    mosaic: float = 1.0
    zoom: tuple[float, float] = (0.7, 1.4)
    shift: float = 0.1
    mirroring: float = 0.5  # its chance, where the network allows it
    stretch: float = 0.1  # of each side, in opposite ways
    gain: float = 0.25
    saturation: float = 0.4
    hue_degrees: float = 10.0  # little, since colour may be what tells classes apart
    calm_from: float = 0.9  # the share of the schedule after which mosaic and multi-scale stop
    # A batch of whole images has noisier statistics than one of mosaics, so batch norm then keeps theirs.
    calm_norms: bool = False
    scales: tuple[float, float] = (320 / 416, 608 / 416)  # YOLOv2's range of input sizes
    steps_a_scale: int = 10
    # Without multi-scale, a [yolo] input grows from this share of its sides, so that early steps are cheap.
    first_scale: float = 0.5
    least_side: int = 192  # though it starts no smaller than this
    cropping: float = 0.5  # how much of that comes from cropping the pictures, and not from shrinking them

    # Against learning the images by heart. These set in once the images have often been seen: see `after`.
    widening: float = 0.0  # the share by which zoom, stretch, gain and saturation vary more
    mixing: float = 0.0  # the chance that a mosaic is blended with a second
    drop_path: float = 0.0  # the chance that a picture skips a residual block: stochastic depth

    # The loss of [yolo] heads. A [region] head's cfg holds its own.
    darknet_loss: bool = False  # YOLOv3's own, as the cfg sets it, in place of the next six
    anchor_ratio: float = 3.0
    box_weight: float = 2.0
    edge_weight: float = 2.0
    object_weight: float = 1.0
    class_weight: float = 0.5
    focus: float = 2.0

    def __post_init__(self) -> None:
        if not 1 <= self.batch <= MAX_BATCH:
            raise AnchorkitError(f"batch is {self.batch}", f"Give from 1 to {MAX_BATCH:,}.")
        if not 0 < self.learning_rate < float("inf"):
            raise AnchorkitError(f"the learning rate is {self.learning_rate}", "Give a number above 0.")

    def plain(self) -> "Recipe":
        """With every picture as it is."""
        still = replace(self, calm_from=0, calm_norms=False, zoom=(1, 1), shift=0, mirroring=0, stretch=0)
        return replace(still, gain=0, saturation=0, hue_degrees=0, drop_path=0)

    def after(self, steps: int, images: int) -> "Recipe":
        """As it stands after these steps on a set of so many images."""
        epochs, (first, last) = steps * self.batch / max(images, _LEAST_EPOCH), _HARDENING_EPOCHS
        share = min(1, max(0, (epochs - first) / (last - first)))
        wider = 1 + share * self.widening
        return replace(
            self,
            zoom=(self.zoom[0] ** wider, self.zoom[1] ** wider),
            stretch=self.stretch * wider,
            gain=self.gain * wider,
            saturation=self.saturation * wider,
            mixing=self.mixing * share,
            drop_path=self.drop_path * share,
        )

    def override(
        self,
        batch: int | None,
        learning_rate: float | None,
        augment: bool,
        amp: bool | None,
        group: ProcessGroup,
    ) -> "Recipe":
        """Unless they are given, each process adds a batch, and CUDA uses mixed precision."""
        return replace(
            self if augment else self.plain(),
            batch=self.batch * group.size if batch is None else batch,
            learning_rate=self.learning_rate if learning_rate is None else learning_rate,
            mixed_precision=group.device.type == "cuda" if amp is None else amp,
        )


# Measured only on the default model. Fixed norms absorb no step of Adam, which wider layers may not bear.
FOR_DEFAULT_MODEL = Recipe(calm_norms=True, widening=0.6, mixing=0.4, drop_path=0.15)
# A classifier's crops do the zooming and shifting.
CLASSIFIER = Recipe(
    batch=32, learning_rate=1e-3, bias_rate=1, weight_decay=0.05, zoom=(1, 1), shift=0, stretch=0
)
