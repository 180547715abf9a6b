"""`DATA OUT.npy`, under torchrun: the gradients of one batch, for each head, with batch norm frozen."""

import sys

import numpy as np
import torch

from anchorkit import read_dataset
from anchorkit.models.recipe import Recipe
from anchorkit.training.data.batches import DetectionBatches
from anchorkit.training.distributed import process_group
from anchorkit.training.trainer import Trainer
from tests.helpers import random_model, small_detector


def gradients(data):
    parts, recipe = [], Recipe()
    with process_group(torch.device("cpu")) as group:
        for kind in ("yolo", "region"):
            model = random_model(small_detector(kind, classes=3))
            trainer = Trainer(model, recipe, group, frozen=0, pretrained=model.weights)
            trainer.net.eval()
            batches = DetectionBatches(read_dataset(data).cleaned(), model.network, recipe, 0)
            trainer.backward(*batches.draw(0, 0, group.rank, group.size))
            parts += [parameter.grad.ravel() for parameter in trainer.net.parameters()]
    return torch.cat(parts).numpy() if group.is_rank_zero else None


if __name__ == "__main__" and (found := gradients(sys.argv[1])) is not None:
    np.save(sys.argv[2], found)
