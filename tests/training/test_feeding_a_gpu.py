"""What would keep a GPU waiting can be counted on a CPU."""

from unittest.mock import patch

import pytest
import torch
from torch.overrides import TorchFunctionMode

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


class _Reads(TorchFunctionMode):
    """Counts the calls that copy a tensor back to the host."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += function in (torch.Tensor.cpu, torch.Tensor.tolist)
        return function(*args, **kwargs or {})


def test_a_default_step_has_few_transfers(published, shapes):
    dataset = read_dataset(shapes, "train").cleaned()
    start = set_up_detector(dataset, TrainOptions.parse(model="yolox-nano", size=96), on_cpu=True)
    batch = DetectionBatches(dataset, start.model.network, start.recipe, 0).draw(0, 0.5)
    with process_group(torch.device("cpu")) as group:
        trainer = Trainer(start.model, start.recipe, group, frozen=start.frozen, pretrained=start.pretrained)
        with (
            patch.object(pytorch, "upload", wraps=pytorch.upload) as uploads,
            _Reads() as reads,
        ):
            trainer.step(*batch, 0.5)
    # The pictures and the candidates go up, and then the positives in two pieces. The assignment and the
    # loss come back.
    assert (uploads.call_count, reads.count) == (4, 2)


@pytest.mark.parametrize(
    ("device", "free", "batch"), [("cuda", 80e9, 32), ("cuda", 4e9, 16), ("cuda", 1e9, 8), ("cpu", 80e9, 8)]
)
def test_the_batch_fits_the_device(monkeypatch, device, free, batch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80e9))
    assert timed_batch(torch.device(device), random_model(MODELS["yolov3-tiny"].build(1)), 8) == batch
