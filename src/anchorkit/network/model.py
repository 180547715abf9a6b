"""A network with its weights and class names."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Anchors, Resize
from anchorkit.network.graph import Network
from anchorkit.network.weights import Weights

if TYPE_CHECKING:
    from anchorkit.backends.pytorch import TorchNetwork


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`seen` counts the images it was trained on, as Darknet's weights file does."""

    network: Network
    weights: Weights
    names: tuple[str, ...]
    seen: int = 0

    @property
    def resize(self) -> Resize:
        return self.network.resize

    @property
    def anchors(self) -> Anchors:
        return self.network.anchors

    def with_resize(self, resize: Resize) -> "Model":
        return replace(self, network=self.network.with_resize(resize))

    def with_anchors(self, anchors: Anchors) -> "Model":
        """The same weights under other anchors, which must keep each head's count."""
        network = self.network.with_heads(anchors=anchors)
        if [len(head.mask) for head in network.heads] != [len(head.mask) for head in self.network.heads]:
            raise AnchorkitError(
                "the weights do not fit this number of anchors", "Keep each head's count, or train again."
            )
        return replace(self, network=network)

    def to_torch(self) -> "TorchNetwork":
        """A `torch.nn.Module` in evaluation mode, with a copy of the weights. Its `to_model` leads back."""
        if not find_spec("torch"):
            raise AnchorkitError("PyTorch is not installed", "Install it, or anchorkit's train extra.")
        from anchorkit.backends.pytorch import TorchNetwork

        return TorchNetwork(self).eval()

    def __repr__(self) -> str:
        return f"<Model: {len(self.network.layers)} layers, {len(self.names)} classes, {self.resize}>"
