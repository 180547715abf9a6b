"""The default model's training step on a CPU, in each precision, with and without the fused kernels."""

from functools import partial
from unittest.mock import patch

import torch

from anchorkit import read_dataset
from anchorkit.backends.pytorch import TorchOps
from anchorkit.training import device
from anchorkit.training.data.batches import DetectionBatches
from anchorkit.training.distributed import process_group
from anchorkit.training.options import TrainOptions
from anchorkit.training.setup import set_up_detector
from anchorkit.training.trainer import Trainer
from benchmarks.common import DATA, processor
from benchmarks.racing import race, timed


def main():
    print(processor())
    dataset = read_dataset(DATA / "aquarium", "train").cleaned()
    start = set_up_detector(dataset, TrainOptions.parse(model="yolox-nano", size=416), on_cpu=True)
    batch = DetectionBatches(dataset, start.model.network, start.recipe, 0).draw(0, 0.89)
    with process_group(torch.device("cpu")) as group:

        def side(mixed):
            recipe = start.recipe.with_optimiser(mixed_precision=mixed)
            trainer = Trainer(start.model, recipe, group, frozen=start.frozen, pretrained=start.pretrained)
            step = partial(trainer.step, *batch, 0.5)
            step()
            return timed(step)

        with patch.object(device, "_fastest_ops", return_value=TorchOps):
            sides = {"PyTorch alone, float32": side(False), "PyTorch alone, bfloat16": side(True)}
        sides |= {"fused, float32": side(False), "fused, bfloat16": side(True)}
        race(f"A step on {'×'.join(map(str, batch[0].shape))} pixels", sides, 5, 4)


if __name__ == "__main__":
    main()
