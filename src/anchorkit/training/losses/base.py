"""What every loss offers to training, and the loss of a classifier."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from anchorkit.models.recipe import LossSettings, Recipe
from anchorkit.network import Head
from anchorkit.training.data.batches import Targets

_OBJECTS_PER_HEAD = 3  # what a new head expects to find in an image
_LABEL_SMOOTHING = 0.1


class Loss(ABC):
    """A loss is made before a run writes anything, so it can refuse options of `heads` that it lacks."""

    terms: tuple[str, ...] = ("box", "objectness", "class")

    def __init__(self, heads: Sequence[Head], settings: LossSettings) -> None:
        self.settings = settings

    @abstractmethod
    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        """Return each of `terms` summed over a batch, and the count to divide them by.

        Args:
            heads: The heads, laid out for this batch's input size.
            raw: The N×C×H×W float32 tensor that enters each head, or a classifier's logits.
            targets: The batch's boxes, in input pixels.
            seen: How many images the run has seen, with this batch.
        """

    @staticmethod
    def adapt(recipe: Recipe) -> Recipe:
        """Return a model's recipe, with any changes that this loss needs."""
        return recipe

    @staticmethod
    def initial_objectness(head: Head) -> float:
        """Return the confidence at which each slot of a new output layer starts."""
        return min(0.05, _OBJECTS_PER_HEAD / head.slot_count)


class ClassifierLoss(Loss):
    """Cross-entropy with label smoothing. Each picture has one target, which gives its class."""

    terms = ("class",)

    def __call__(
        self, heads: Sequence[Head], raw: Sequence[Tensor], targets: Targets, seen: int
    ) -> tuple[Tensor, int]:
        logits = raw[0].flatten(1)
        labels = torch.as_tensor(targets.class_ids, device=logits.device)
        summed = cross_entropy(logits, labels, reduction="sum", label_smoothing=_LABEL_SMOOTHING)
        return summed[None], len(logits)
