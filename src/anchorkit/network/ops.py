"""The primitives in which every layer and box formula is written.

PyTorch executes them for training, and the ONNX builder records them for inference. NumPy has
those of the box formulas, to decode the few slots that pass a threshold.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from anchorkit.geometry import Floats

if TYPE_CHECKING:
    from anchorkit.network.layers import Convolution

# A backend's own tensor. It supports +, - and * with another tensor, and broadcasts.
Tensor = Any


class Arithmetic(Protocol):
    """What the box formulas need."""

    def constant(self, values: Floats) -> Tensor: ...

    def sigmoid(self, x: Tensor) -> Tensor: ...

    def exp(self, x: Tensor) -> Tensor: ...

    def at_most(self, x: Tensor, limit: float) -> Tensor: ...

    def softmax(self, x: Tensor, axis: int) -> Tensor: ...

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor: ...

    def slice(self, x: Tensor, axis: int, start: int, stop: int) -> Tensor: ...


class Ops(Arithmetic, Protocol):
    """Feature maps are N×C×H×W."""

    def convolve(self, x: Tensor, layer: "Convolution") -> Tensor:
        """The layer's convolution, its bias or batch norm, and its `activate`. A backend may fuse them."""

    def max_pool(self, x: Tensor, size: int, stride: int, before: int, after: int) -> Tensor:
        """Pads with −∞, by `before` at the left and top and `after` at the right and bottom."""

    def mean_pool(self, x: Tensor) -> Tensor: ...

    def upsample(self, x: Tensor, stride: int) -> Tensor: ...

    def dropout(self, x: Tensor, probability: float) -> Tensor: ...

    def rectify(self, x: Tensor, slope: float) -> Tensor:
        """Multiplies negative values by `slope`. May overwrite `x`."""

    def mish(self, x: Tensor) -> Tensor:
        """x·tanh(ln(1 + eˣ))"""

    def swish(self, x: Tensor) -> Tensor:
        """x·σ(x). May overwrite `x`."""

    def tanh(self, x: Tensor) -> Tensor: ...

    def scale(self, x: Tensor, factor: float) -> Tensor: ...

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        """`shape` leaves out the batch axis."""

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor: ...
