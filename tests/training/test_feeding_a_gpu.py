"""What would keep a GPU waiting can be counted on a CPU."""

from unittest.mock import patch

import pytest
import torch

from anchorkit import read_dataset
from anchorkit.backends import pytorch
from anchorkit.models import MODELS
from anchorkit.training.data.batches import DetectionBatches
from anchorkit.training.device import timed_batch
from anchorkit.training.distributed import process_group
from anchorkit.training.options import TrainOptions
from anchorkit.training.setup import set_up_detector
from anchorkit.training.trainer import Trainer
from tests.helpers import random_model


def test_a_default_step_has_few_transfers(published, shapes):
    dataset = read_dataset(shapes, "train").cleaned()
    start = set_up_detector(dataset, TrainOptions.parse(model="yolox-nano", size=96), on_cpu=True)
    batch = DetectionBatches(dataset, start.model.network, start.recipe, 0).draw(0, 0.5)
    with process_group(torch.device("cpu")) as group:
        trainer = Trainer(start.model, start.recipe, group, frozen=start.frozen, pretrained=start.pretrained)
        with (
            patch.object(pytorch, "upload", wraps=pytorch.upload) as uploads,
            patch.object(torch.Tensor, "cpu", autospec=True, side_effect=lambda x: x) as copies,
            patch.object(torch.Tensor, "tolist", autospec=True, side_effect=torch.Tensor.tolist) as reads,
        ):
            trainer.step(*batch, 0.5)
    # The pictures and the candidates go up, and then the positives in two pieces. The assignment and the
    # loss come back.
    assert (uploads.call_count, copies.call_count + reads.call_count) == (4, 2)


@pytest.mark.parametrize(
    ("device", "free", "batch"), [("cuda", 80e9, 32), ("cuda", 4e9, 16), ("cuda", 1e9, 8), ("cpu", 80e9, 8)]
)
def test_the_batch_fits_the_device(monkeypatch, device, free, batch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80e9))
    assert timed_batch(torch.device(device), random_model(MODELS["yolov3-tiny"].build(1)), 8) == batch
