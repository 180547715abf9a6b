import pytest
import torch

from anchorkit import read_dataset
from anchorkit.backends.pytorch import TorchNetwork, memory_format
from anchorkit.models.recipe import Optimiser, Recipe
from anchorkit.training.data.batches import DetectionBatches
from anchorkit.training.distributed import process_group
from anchorkit.training.trainer import Trainer
from tests.helpers import constant_model, random_model, small_detector

FREEZING = Recipe(Optimiser(freeze_norms=True))


@pytest.mark.parametrize(
    ("recipe", "steps", "progress", "kept"),
    [
        (FREEZING, 50, 0.9, True),
        (FREEZING, 50, 0.89, False),
        (FREEZING, 49, 0.9, False),
        (FREEZING.without_augmentation(), 50, 0.9, False),
        (Recipe(), 50, 0.9, False),
    ],
)
def test_batch_norm_keeps_the_statistics_of_the_mosaics(shapes, recipe, steps, progress, kept):
    model = random_model(small_detector("yolo", classes=3))
    batch = DetectionBatches(read_dataset(shapes).cleaned(), model.network, recipe, 0).draw(0, progress)
    with process_group(torch.device("cpu")) as group:
        trainer = Trainer(model, recipe, group, frozen=0, pretrained=())
        trainer.steps, norm = steps, trainer.net.blocks["0"].norm
        mean, bias = norm.running_mean.clone(), norm.bias.clone()
        trainer.step(*batch, progress)
    assert torch.equal(norm.running_mean, mean) == kept
    assert not torch.equal(norm.bias, bias)


@pytest.mark.parametrize(
    ("step", "progress", "share"), [(5, 0, 0.2), (25, 0.4, 1), (99, 0.7, 0.51), (99, 1, 0.02)]
)
def test_the_learning_rate_by_hand(step, progress, share):
    assert Optimiser().rate_share(step, progress) == pytest.approx(share)


def test_in_mixed_precision_a_confident_output_keeps_its_gradient():
    cfg = small_detector(options="new_coords=1").replace("activation=linear", "activation=logistic")
    net = TorchNetwork(constant_model(cfg, [[8] * 7] * 2))
    with torch.autocast("cpu", torch.bfloat16):
        (raw,) = net(torch.rand(2, 3, 64, 64))
    raw[0, 4, 0, 0].backward()
    sure = torch.tensor(8.0).sigmoid().item()  # 1, in bfloat16
    assert net.blocks["4"].conv.bias.grad[4].item() == pytest.approx(sure * (1 - sure), rel=0.01)


def test_only_mps_does_without_channels_last():
    formats = [memory_format(torch.device(name)) for name in ("cpu", "cuda", "mps")]
    assert formats == [torch.channels_last, torch.channels_last, torch.contiguous_format]
