"""The published models: our networks against their authors' cfgs, and the real files that are at hand."""

import hashlib

import numpy as np
import pytest

from anchorkit import AnchorkitError, Detector, load_model
from anchorkit.data.names import read_names
from anchorkit.models import MODELS, DownloadError, resolve_model
from anchorkit.network import read_network
from anchorkit.network.weights import pack_weights, stored_values
from tests.helpers import layout, random_model, write

AUTHORS_CFGS = {
    "yolo-fastest": "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg",
    "yolo-fastest-xl": "models/yolo-fastest-1.1-xl/yolo-fastest-1.1-xl.cfg",
    "yolov2-voc": "cfg/yolov2-voc.cfg",
    "yolov2-coco": "cfg/yolov2.cfg",
    "yolov2-tiny-voc": "cfg/yolov2-tiny-voc.cfg",
    "yolov2-tiny-coco": "cfg/yolov2-tiny.cfg",
    "yolov3-tiny-coco": "cfg/yolov3-tiny.cfg",
    "yolov4-tiny-coco": "cfg/yolov4-tiny.cfg",
    "yolov7-tiny-coco": "cfg/yolov7-tiny.cfg",
    "darknet19-imagenet": "cfg/darknet19.cfg",
}


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A function that puts random weights in the place of a published model's, and returns that model."""
    monkeypatch.setenv("ANCHORKIT_MODELS", str(tmp_path / "models"))

    def put(name):
        model = random_model(resolve_model(name).network())
        write(MODELS[name].published.file.path, pack_weights(model.weights, 0))
        return model

    return put


def test_every_darknet_model_is_compared():
    assert {name for name, row in MODELS.items() if row.published and row.write} == set(AUTHORS_CFGS)


@pytest.mark.parametrize("name", AUTHORS_CFGS)
def test_our_network_is_the_authors(shared, tmp_path, name):
    text = (shared / AUTHORS_CFGS[name]).read_text().partition("[cost]")[0]
    if name == "yolov3-tiny-coco":  # This is the mask that the published weights were trained with.
        text = text.replace("mask = 0,1,2", "mask = 1,2,3")
    theirs = read_network(write(tmp_path / "a.cfg", text))
    ours = resolve_model(name).network()
    assert ours.resize == theirs.resize
    assert layout(ours) == layout(theirs)
    for our_head, their_head in zip(ours.heads, theirs.heads, strict=True):
        for key in their_head.section.options.keys() - {"absolute", "iou_loss", "nms_kind"}:
            assert our_head.section.numbers(key) == their_head.section.numbers(key)
    assert MODELS[name].published.file.size - 4 * stored_values(theirs.convolutions) in (16, 20)


def test_class_names_are_darknets_and_cocos(shared):
    assert MODELS["yolov2-voc"].published.names == read_names(shared / "cfg/voc.names")
    assert MODELS["yolov2-coco"].published.names == read_names(shared / "cfg/coco.names")
    rows = (shared / "boxes/coco-val2017.csv").read_text().splitlines()[1:]
    assert set(MODELS["yolox-s"].published.names) == {row.split(",")[3] for row in rows}


@pytest.mark.parametrize("name", ["yolo-fastest", "yolo-fastest-xl"])
def test_yolo_fastest_by_name_is_the_authors_model(shared, published, name):
    file = MODELS[name].published.file
    assert file.digest == f"sha256:{hashlib.sha256(file.path.read_bytes()).hexdigest()}"
    ours, theirs = Detector(name), Detector(shared / AUTHORS_CFGS[name])
    found, expected = (detector(shared / "photos/dog.jpg") for detector in (ours, theirs))
    assert ours.names == theirs.names
    assert len(found) > 3
    assert found.xyxy == pytest.approx(expected.xyxy, abs=1e-3)
    assert found.scores == pytest.approx(expected.scores, abs=1e-5)


def test_yolox_by_name_finds_the_dog_and_the_bicycle(shared, published):
    detector = Detector("YOLOX-Nano")
    found = detector(shared / "photos/dog.jpg")
    assert [detector.names[index] for index in found.class_ids[:2]] == ["dog", "bicycle"]
    assert detector.names[57] == "couch"
    stated = MODELS["yolox-nano"].published.stated_cost
    assert resolve_model("yolox-nano").network().flops == pytest.approx(stated.flops, rel=0.1)


@pytest.mark.parametrize("name", [name for name, row in MODELS.items() if row.published])
def test_a_missing_file_names_its_address(name):
    with pytest.raises(DownloadError, match=f"https://.*/{MODELS[name].published.file.name}\n"):
        load_model(name)


def test_a_damaged_file_is_named(stand_in):
    stand_in("yolo-fastest")
    path = MODELS["yolo-fastest"].published.file.path
    write(path, path.read_bytes()[:1000])
    with pytest.raises(AnchorkitError, match=f"{path}: the file has 1,000 bytes"):
        load_model("yolo-fastest")


@pytest.mark.parametrize(
    ("model", "weights", "convolutions"),
    [
        ("yolo-fastest", None, 82),
        ("yolov7-tiny-coco", None, 55),
        ("yolov2", "darknet19-imagenet", 18),
        ("yolov2-tiny", "yolov3-tiny-coco", 7),
    ],
)
def test_training_starts_from_every_shared_layer_but_the_outputs(stand_in, model, weights, convolutions):
    donor = stand_in(weights or model)
    source = resolve_model(model, weights, prefer_name=True)
    network = source.network(3)
    layers = source.published_layers(network, ("a", "b", "c"))
    assert len(layers) == convolutions
    assert not layers.keys() & {head.index - 1 for head in network.heads}
    assert all(np.array_equal(layer.kernel, donor.weights[index].kernel) for index, layer in layers.items())


def test_outputs_are_kept_only_for_the_same_classes(stand_in):
    stand_in("yolo-fastest")
    source = resolve_model("yolo-fastest")
    names = MODELS["yolo-fastest"].published.names
    assert len(source.published_layers(source.network(), names)) == 84
    assert len(source.published_layers(source.network(), names[::-1])) == 82


def test_the_weights_of_another_backbone_are_refused(stand_in):
    stand_in("yolov4-tiny-coco")
    source = resolve_model("yolov7-tiny-coco", "yolov4-tiny-coco")
    with pytest.raises(AnchorkitError, match="shares only 2 of the weights' 21 convolutions"):
        source.published_layers(source.network(), ())


@pytest.mark.parametrize("weights", ["yolox-nano", "darknet19"])
def test_a_name_without_darknet_weights_cannot_give_them(weights):
    with pytest.raises(AnchorkitError, match="has no Darknet weights"):
        resolve_model("yolov2", weights)
