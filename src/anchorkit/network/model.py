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
    """A network with its weights and class names. `load_model` reads one, and a run has its `model`.

    Args:
        network: The layers and heads.
        weights: Each convolution's arrays, by layer index.
        names: The class names, in the order of the network's outputs.
        seen: How many images it was trained on, as Darknet's weights file records.

    Example:
        >>> model = anchorkit.load_model("runs/demo/run")
        >>> model.names
        ('disc', 'pillar', 'wedge')
    """

    network: Network
    weights: Weights
    names: tuple[str, ...]
    seen: int = 0

    @property
    def resize(self) -> Resize:
        """The input size, and how images reach it."""
        return self.network.resize

    @property
    def anchors(self) -> Anchors:
        """Every head's anchors in input pixels, with a mask for each head."""
        return self.network.anchors

    def with_resize(self, resize: Resize) -> "Model":
        """Return the same weights with another input.

        Args:
            resize: The input size, and how images reach it.

        Example:
            >>> model = anchorkit.load_model("runs/demo/run")
            >>> larger = model.with_resize(model.resize.override(640))
        """
        return replace(self, network=self.network.with_resize(resize))

    def with_anchors(self, anchors: Anchors) -> "Model":
        """Return the same weights with other anchors.

        Args:
            anchors: Anchors in input pixels. Their masks must give each head as many as it has now.

        Example:
            >>> model = anchorkit.load_model("runs/demo/run")
            >>> anchors = anchorkit.design_anchors("runs/demo/data", cfg="runs/demo/run")
            >>> changed = model.with_anchors(anchors)
        """
        network = self.network.with_heads(anchors=anchors)
        if [len(head.mask) for head in network.heads] != [len(head.mask) for head in self.network.heads]:
            raise AnchorkitError(
                "the weights do not fit this number of anchors", "Keep each head's count, or train again."
            )
        return replace(self, network=network)

    def to_torch(self) -> "TorchNetwork":
        """Return a `torch.nn.Module` in evaluation mode, with a copy of the weights.

        Example:
            >>> module = anchorkit.load_model("runs/demo/run").to_torch()
            >>> model = module.to_model()
        """
        if not find_spec("torch"):
            raise AnchorkitError("PyTorch is not installed", "Install it, or anchorkit's train extra.")
        from anchorkit.backends.pytorch import TorchNetwork

        return TorchNetwork(self).eval()

    def __repr__(self) -> str:
        return f"<Model: {len(self.network.layers)} layers, {len(self.names)} classes, {self.resize}>"
