import numpy as np
import pytest

import anchorkit
from anchorkit import AnchorkitError, load_model
from anchorkit.data.class_folders import read_class_folders
from anchorkit.training.data.crops import CropBatches
from anchorkit.training.options import TrainOptions
from anchorkit.training.setup import set_up_detector
from benchmarks.generated import write_crops
from tests.helpers import cfg_text, picture, write


@pytest.fixture(scope="module")
def crops(shapes, tmp_path_factory):
    return write_crops(anchorkit.read_dataset(shapes), tmp_path_factory.mktemp("crops"))


def test_a_classifier_learns_at_two_sizes(cli, crops, tmp_path, monkeypatch):
    conv = "conv size=3 pad=1 stride=2 batch_normalize=1 activation=leaky filters="
    cfg = write(
        tmp_path / "a.cfg",
        cfg_text(f"{conv}16", f"{conv}32", f"{conv}32", "conv activation=linear", "avgpool", "softmax"),
    )
    sizes, draw = [], CropBatches.picture
    monkeypatch.setattr(
        CropBatches,
        "picture",
        lambda self, index, size, *more: sizes.append(size.width) or draw(self, index, size, *more),
    )
    options = "--epochs", 34, "--size", 24, "--high-size", 32, "--learning-rate", 0.01
    found = cli("pretrain", crops, "--out", tmp_path / "run", "--model", cfg, *options, "--json").json
    assert (found["top1"] > 0.6, found["top5"]) == (True, 1)
    assert (sizes == sorted(sizes), np.mean(np.equal(sizes, 32))) == (True, pytest.approx(1 / 17, abs=0.01))
    model = load_model(tmp_path / "run")
    assert (model.names, model.network.layers[-1].section.name) == (("disc", "pillar", "wedge"), "softmax")


def test_the_backbone_is_handed_to_train(crops, shapes, tmp_path):
    run = anchorkit.pretrain(crops, tmp_path, model="yolov2-tiny", epochs=1, size=32, high_size=32, batch=64)
    options = TrainOptions.parse(model="yolov2-tiny", weights=run, freeze="backbone")
    start, own = (
        set_up_detector(anchorkit.read_dataset(shapes), options, on_cpu=True),
        load_model(run).weights,
    )
    assert start.pretrained == (0, 2, 4, 6, 8, 10, 12)
    assert all(
        np.array_equal(start.model.weights[index].kernel, own[index].kernel) for index in start.pretrained
    )


def test_train_does_not_resume_a_classifier(crops, shapes, tmp_path):
    anchorkit.pretrain(crops, tmp_path, model="darknet-tiny", epochs=1, size=16, batch=64)
    with pytest.raises(AnchorkitError, match="another kind of run"):
        anchorkit.train(shapes, tmp_path, resume=True)


def test_a_folder_without_classes(crops, tmp_path):
    with pytest.raises(AnchorkitError, match="two or more classes"):
        anchorkit.pretrain(crops / "disc", tmp_path)


def test_resuming_takes_an_option_however_it_is_written(crops, tmp_path):
    options = {"model": "darknet-tiny", "epochs": 1, "batch": 64, "resume": True}
    first = anchorkit.pretrain(crops, tmp_path, size=16, **options)
    assert anchorkit.pretrain(crops, tmp_path, size="16x16", high_size="32", **options).epochs == first.epochs
    with pytest.raises(AnchorkitError, match="with high_size 32x32, not 64x64"):
        anchorkit.pretrain(crops, tmp_path, high_size=64, **options)


def test_a_class_may_be_called_train(tmp_path):
    for name in ("cat", "train"):
        picture(tmp_path / name / "a.jpg")
    assert read_class_folders(tmp_path, skip_bad=False).names == ("cat", "train")
