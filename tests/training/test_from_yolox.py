"""Training from YOLOX, the choice of the default model, and the choice about mirroring."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import anchorkit
from anchorkit import AnchorkitError, Detector, load_model, read_dataset
from anchorkit.backends.pytorch import TorchNetwork, TorchOps
from anchorkit.geometry import Resize
from anchorkit.media.images import fit, read_image
from anchorkit.models import MODELS
from anchorkit.models.recipe import YOLOX_RECIPE
from anchorkit.network import Network, save_model
from anchorkit.training.data import augment
from anchorkit.training.data.batches import DetectionBatches, scaled_size
from anchorkit.training.default_model import starting_model
from anchorkit.training.options import TrainOptions
from anchorkit.training.setup import set_up_detector
from benchmarks.generated import write_arrows
from tests.helpers import small_detector, yolo_folder


def set_up(data, **options):
    return set_up_detector(read_dataset(data).cleaned(), TrainOptions.parse(**options), on_cpu=True)


def predictions(model, image):
    """Each head's boxes and objectness logits."""
    ops = TorchOps(torch.device("cpu"))
    raw = TorchNetwork(model).eval().predict(fit(image, model.resize)[None])
    return [
        (head.decode(ops, tensor)[0][0].numpy(), head.slots(ops, tensor)[0, :, 4].numpy())
        for head, tensor in zip(model.network.heads, map(torch.tensor, raw), strict=True)
    ]


@pytest.mark.parametrize("anchors", ["design", "keep"])
def test_the_start_finds_the_boxes_that_yolox_does(published, shared, shapes, anchors):
    start = set_up(shapes, size=320, anchors=anchors)
    assert (start.chosen["model"], start.chosen["loss"], start.notes) == ("yolox-nano", "simota", ())
    assert start.model.network.classes == 3
    learning = [layer for layer in start.model.network.convolutions if layer.index >= start.frozen]
    assert sum(not layer.normalised for layer in learning) == 3  # the outputs

    coco = load_model("yolox-nano").with_resize(Resize(320))
    image = read_image(read_dataset(shared / "coco-val128").image_paths[0])
    compared = 0
    for ours, theirs in zip(predictions(start.model, image), predictions(coco, image), strict=True):
        np.testing.assert_allclose(ours[1], theirs[1], atol=0.01)
        sure = theirs[1] > 0
        sides = [boxes[sure, 2:] - boxes[sure, :2] for boxes in (ours[0], theirs[0])]
        np.testing.assert_allclose(*sides, rtol=0.01)
        # The narrower sigmoid bends a little, which moves a centre by a small share of its box.
        assert (np.abs(ours[0][sure] - theirs[0][sure]) < 0.1 * np.tile(sides[1], 2) + 1).all()
        compared += sure.sum()
    assert compared > 0


def test_the_region_model_keeps_the_objectness_of_its_head(published, shapes):
    start = set_up(shapes, size=128, head="region")
    (head,) = start.model.network.heads
    assert (head.section.name, head.mean_stride, len(head.mask)) == ("region", 16, 5)
    image = read_image(read_dataset(shapes).image_paths[0])
    ((_, ours),) = predictions(start.model, image)
    _, (_, theirs), _ = predictions(load_model("yolox-nano").with_resize(Resize(128)), image)
    np.testing.assert_allclose(np.sort(ours), np.sort(theirs.repeat(5)), atol=0.01)


def test_the_region_model_fits_every_size_of_its_growing_input(published, shapes):
    network = set_up(shapes, size="384x448", head="region").model.network
    for scale in np.linspace(0.5, 1, 12):
        assert network.with_resize(Resize(scaled_size(network, scale))).heads[0].mean_stride == 16


@pytest.mark.parametrize("head", ["yolo", "region"])
def test_opencv_4_runs_the_trained_model(published, shapes, tmp_path, opencv4, head):
    run = anchorkit.train(shapes, tmp_path / "run", epochs=1, size=128, head=head, device="cpu")
    model = load_model(run.folder)
    pixels = fit(read_image(read_dataset(shapes).image_paths[0]), model.resize)[None]
    images = pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255
    names = [f"conv_{one.index - 1}" for one in model.network.heads]
    theirs = opencv4(run.folder / "model.cfg", run.folder / "model.weights", images, names)
    for ours, other in zip(TorchNetwork(model).eval().predict(pixels), theirs, strict=True):
        np.testing.assert_allclose(ours, other, atol=1e-3 * np.abs(other).max())
    assert Detector(run).names == ("disc", "pillar", "wedge")


def test_a_run_from_yolox_resumes_exactly_without_the_published_file(published, shapes, tmp_path):
    options = {"epochs": 1, "size": 96, "device": "cpu"}
    whole = anchorkit.train(shapes, tmp_path / "whole", **options)

    def stop(progress):
        raise KeyError

    with pytest.raises(KeyError):
        anchorkit.train(shapes, tmp_path / "broken", progress=stop, **options)
    (published / "yolox_nano.onnx").unlink()
    resumed = anchorkit.train(shapes, tmp_path / "broken", resume=True, device="cpu")
    assert (resumed.folder / "model.weights").read_bytes() == (whole.folder / "model.weights").read_bytes()


@pytest.mark.parametrize("option", ["model", "weights"])
@pytest.mark.parametrize("freeze", [None, 0])
def test_a_run_from_yolox_is_fine_tuned_as_it_was_trained(published, shapes, tmp_path, option, freeze):
    first = set_up(shapes, size=96, freeze=freeze)
    save_model(first.model, tmp_path / "model.cfg")
    again = set_up(shapes, **{option: tmp_path})
    assert (again.recipe, again.frozen) == (first.recipe, 13)
    assert set_up(shapes, model=tmp_path, loss="anchorkit").recipe.loss.name == "anchorkit"


@pytest.mark.parametrize("head", ["yolo", "region"])
def test_fine_tuning_on_other_boxes_and_classes_starts_from_the_same_boxes(published, shapes, tmp_path, head):
    first = set_up(shapes, size=128, head=head).model
    save_model(first, tmp_path / "first.cfg")
    rows = "".join(f"{i % 2} .5 .5 {i / 40} .1\n" for i in range(1, 30))
    tuned = set_up(yolo_folder(tmp_path / "data", {"a": rows}), model=tmp_path / "first.cfg").model
    assert not np.allclose(tuned.network.anchors.shapes, first.network.anchors.shapes)
    image = read_image(read_dataset(shapes).image_paths[0])
    for ours, theirs in zip(predictions(tuned, image), predictions(first, image), strict=True):
        np.testing.assert_allclose(ours[0], theirs[0], rtol=0.01, atol=0.1)
        np.testing.assert_allclose(ours[1], theirs[1], atol=0.02)


def test_a_class_that_coco_has_starts_from_its_output(published, shared, tmp_path):
    data = yolo_folder(tmp_path, {"a": "0 .5 .5 .5 .5\n"}, names="gnome\nbicycle\ndog\n")
    model = set_up(data, size=416, resize="letterbox", anchors="keep").model
    ours, theirs = (Detector(one, threshold=0.6)(shared / "photos/dog.jpg") for one in (model, "yolox-nano"))
    coco_names = load_model("yolox-nano").names
    wanted = theirs.scores[[coco_names[i] in model.names for i in theirs.class_ids]]
    assert set(ours.class_ids) == {1, 2}
    assert ours.scores == pytest.approx(wanted, abs=0.01)


@pytest.mark.parametrize("size", [320, 350])
def test_the_stem_the_backbone_and_the_region_head_are_found_at_any_size(published, shapes, size):
    assert set_up(shapes, size=size).frozen == 13
    start = set_up(shapes, size=size, head="region", freeze="backbone")
    assert (start.frozen, round(start.model.network.heads[0].mean_stride)) == (72, 16)


def test_a_run_that_moves_to_a_cpu_without_bfloat16_goes_on_in_float32(
    published, shapes, tmp_path, monkeypatch, caplog
):
    def stop(progress):
        raise KeyError

    caplog.set_level("INFO", "anchorkit")
    for has_bfloat16 in (True, False):
        caplog.clear()
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda answer=has_bfloat16: answer)
        with pytest.raises(KeyError):
            anchorkit.train(shapes, tmp_path, epochs=1, size=64, device="cpu", resume=True, progress=stop)
        assert ("in mixed precision" in caplog.text) == has_bfloat16


@pytest.mark.parametrize(("side", "chance"), [(0.05, 0.81), (0.25, 0.25), (0.6, 0)])
def test_mosaics_are_as_common_as_boxes_that_a_tile_shows_whole(tmp_path, monkeypatch, side, chance):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": f"0 .5 .5 {side} {side}\n"})).cleaned()
    mosaics = []
    monkeypatch.setattr(
        augment, "mosaic", lambda tiles, join=augment.mosaic: mosaics.append(1) or join(tiles)
    )
    batches = DetectionBatches(dataset, Network.from_cfg(small_detector()), YOLOX_RECIPE, 0)
    for step in range(50):
        batches.draw(step, 0)
    assert len(mosaics) / 400 == pytest.approx(chance, abs=0.07)


def test_a_published_darknet_model_gives_all_its_layers_but_the_outputs(published, shapes):
    start = set_up(shapes, model="yolo-fastest")
    assert len(start.pretrained) == len(load_model("yolo-fastest").weights) - 2


@pytest.mark.parametrize(("head", "name"), [(None, "yolov3-mobile"), ("region", "yolov2-mobile")])
def test_imagenet_stands_in_when_the_default_cannot_be_had(head, name, caplog):
    source, note = starting_model(TrainOptions.parse(head=head))
    assert source.name == name
    assert "yolox-nano could not be downloaded" in note
    assert "yolox_nano.onnx" in caplog.text


def test_the_report_says_that_imagenet_stood_in(shapes, tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "yolov3-mobile", replace(MODELS["yolov3-mobile"], pretrained=None))
    run = anchorkit.train(shapes, tmp_path, epochs=1, size=64, device="cpu")
    assert "yolox-nano could not be downloaded" in (run.folder / "report.html").read_text("utf-8")


def test_a_named_model_that_cannot_be_had_is_an_error(shapes):
    with pytest.raises(anchorkit.DownloadError):
        set_up(shapes, model="yolox-nano")


@pytest.mark.parametrize("options", [{"pretrained": False}, {"loss": "darknet"}, {"weights": "a.weights"}])
def test_options_that_do_not_suit_yolox_choose_the_mobile_model(published, options):
    source, note = starting_model(TrainOptions.parse(**options))
    assert (source.name, note) == ("yolov3-mobile", None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "yolox-nano", "pretrained": False}, "only from its own weights"),
        ({"model": "yolox-nano", "weights": "a.weights"}, "holds its own weights"),
        ({"model": "yolov3-tiny", "head": "region"}, r"has a \[yolo\] head"),
    ],
)
def test_contradictions_are_refused(published, shapes, options, cause):
    with pytest.raises(AnchorkitError, match=cause):
        set_up(shapes, **options)


def test_pretraining_refuses_a_trained_model(shapes, tmp_path):
    for name in ("a", "b"):
        (tmp_path / "crops" / name).mkdir(parents=True)
        for path in read_dataset(shapes).image_paths[:12]:
            (tmp_path / "crops" / name / path.name).write_bytes(path.read_bytes())
    with pytest.raises(AnchorkitError, match="already trained"):
        anchorkit.pretrain(tmp_path / "crops", tmp_path / "run", model="darknet19-imagenet", epochs=1)


def test_mirroring_is_chosen_from_the_pictures_unless_it_is_given(shapes, small_cfg, tmp_path):
    write_arrows(tmp_path / "arrows")
    start = set_up(tmp_path / "arrows", model=small_cfg)
    assert not start.model.network.flip
    assert "Mirroring would confuse" in start.notes[0]
    assert set_up(tmp_path / "arrows", model=small_cfg, flip=True).model.network.flip
    assert set_up(shapes, model=small_cfg).model.network.flip
    assert not set_up(shapes, model=small_cfg, flip=False).model.network.flip

    save_model(start.model, tmp_path / "unmirrored.cfg")
    assert not set_up(shapes, model=tmp_path / "unmirrored.cfg").model.network.flip
    assert set_up(shapes, model=tmp_path / "unmirrored.cfg", flip=True).model.network.flip


@pytest.mark.parametrize(
    ("sides", "anchors", "strides"),
    [
        ([(20, 20), (100, 100)], "design", [8, 16, 32]),
        ([(20, 20), (90, 90)], "design", [8, 16]),
        ([(20, 30)], "design", [8]),
        ([(200, 8)], "design", [8, 16, 32]),  # A thin box needs a fine head's edges or a coarse one's reach.
        ([(60, 60), (100, 100)], "design", [8, 16, 32]),
        ([(70, 70), (100, 100)], "design", [16, 32]),
        ([(250, 200)], "design", [32]),
        ([(250, 200)], "keep", [8, 16, 32]),
    ],
)
def test_heads_that_no_box_suits_are_left_out(published, tmp_path, caplog, sides, anchors, strides):
    caplog.set_level("INFO", "anchorkit")
    rows = "".join(f"0 .5 .5 {width / 320} {height / 320}\n" for width, height in sides)
    data = yolo_folder(tmp_path, {"a": rows}, (320, 320))
    model = set_up(data, size=320, anchors=anchors).model
    assert [head.mean_stride for head in model.network.heads] == strides
    assert ("No box suits" in caplog.text) == (len(strides) < 3)

    image = read_image(read_dataset(data).image_paths[0])
    coco = predictions(load_model("yolox-nano").with_resize(Resize(320)), image)
    for stride, (_, objectness) in zip(strides, predictions(model, image), strict=True):
        np.testing.assert_allclose(objectness, coco[[8, 16, 32].index(stride)][1], atol=0.02)


def test_another_model_keeps_a_head_that_no_box_suits_and_says_so(shapes, caplog):
    caplog.set_level("INFO", "anchorkit")
    assert len(set_up(shapes, model="yolov3-tiny", size="128x96").model.network.heads) == 2
    assert "No box suits a head of stride 32." in caplog.text
