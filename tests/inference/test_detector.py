import json

import cv2
import numpy as np
import onnx
import pytest

from anchorkit import AnchorkitError, Detector, Resize, Size, export_onnx
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.inference.options import Selection
from anchorkit.inference.postprocess import from_decoded, postprocess
from anchorkit.media.images import read_image
from tests.helpers import cfg_text, noise, picture, random_model, run_onnx, small_detector, write

BOXES = np.array([[[16, 24, 32, 40], [17, 24, 33, 40], [-9, 0, 8, 99], [0, 0, 9, 9]]], np.float32)
CFGS = [
    small_detector("region", width=96),
    small_detector(width=96).replace("[convolutional]", "[maxpool]\n[convolutional]", 1),
    small_detector(options="new_coords=1", width=96).replace("=linear", "=logistic"),
    cfg_text(  # with channels to pad, and two convolutions to merge
        *[
            "conv filters=3 stride=16 activation=leaky",
            "conv filters=3 activation=logistic",
            "shortcut from=-2",
        ],
        *[
            "conv filters=5 activation=linear",
            "conv filters=6 stride=1 activation=linear",
            "yolo classes=1 anchors=9,9",
        ],
        width=96,
    ),
]
SCORES = np.array([[[0.9, 0], [0.8, 0.7], [0.3, 0.1], [0, 0.26]]], np.float32)


def postprocessed(source=(10, 10), mode="stretch", **options):
    selection = Selection(**options)
    found = from_decoded(BOXES[0], SCORES[0], selection.threshold)
    found = found._replace(xyxy=Resize(64, mode).to_source(found.xyxy, Size(*source)))
    return postprocess(found, Size(*source), selection, None, clip=True)


def test_boxes_are_suppressed_by_class_mapped_back_and_clipped():
    found = postprocessed((128, 64), "letterbox")
    assert found.xyxy.tolist() == [[32, 16, 64, 48], [34, 16, 66, 48], [0, 0, 16, 64]]
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([0, 1, 0], pytest.approx([0.9, 0.7, 0.3]))


@pytest.mark.parametrize(
    ("options", "count"), [({}, 4), ({"threshold": 0.95}, 0), ({"iou": 0.9}, 5), ({"max_detections": 2}, 2)]
)
def test_selection(options, count):
    assert postprocessed(**options).xyxy.shape == (count, 4)


@pytest.mark.parametrize("resample", ["opencv", "darknet"])
@pytest.mark.parametrize(("channels", "levels"), [(3, [1, 0.2, 0]), (1, [0.299 + 0.2 * 0.587])])
@pytest.mark.parametrize("cfg", CFGS, ids=range(len(CFGS)))
def test_the_fast_path_gives_what_the_documented_graph_does(cfg, channels, levels, resample):
    model = random_model(cfg.replace("channels=3", f"channels={channels}"))
    images = np.broadcast_to(np.array(levels, np.float32)[:, None, None], (1, channels, 64, 96)).copy()
    (boxes,), (scores,) = run_onnx(model, images, raw=False)
    detector = Detector(model, threshold=0.01, iou=1, clip=False, resample=resample)
    found = detector(np.full((64, 96, 3), (255, 51, 0), np.uint8))
    assert found.scores == pytest.approx(np.sort(scores[scores > 0.01])[::-1], abs=2e-3)
    assert np.sort(found.xyxy, 0) == pytest.approx(np.sort(boxes[np.nonzero(scores > 0.01)[0]], 0), abs=0.5)


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8), None]
)
def test_a_wrong_array_is_refused(image):
    with pytest.raises(AnchorkitError, match="RGB uint8"):
        Detector(random_model(small_detector()))(image)


@pytest.mark.parametrize("kind", ["region", "yolo"])
@pytest.mark.parametrize("raw", [False, True])
def test_an_export_detects_what_its_model_does(tmp_path, kind, raw):
    model = random_model(small_detector(kind, net="letter_box=1", width=96))
    path = export_onnx(model, tmp_path / "a.onnx", raw=raw)
    image = picture(tmp_path / "a.jpg", (50, 90), orientation=6)
    expected, found = Detector(model)(read_image(image)), Detector(path)(image)
    assert len(expected) > 3
    assert found.xyxy == pytest.approx(expected.xyxy, abs=1e-3)
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert json.loads(metadata["anchors"]) == [[[16, 32], [40, 24]]]
    assert (json.loads(metadata["names"]), metadata["resize"]) == (["class 0", "class 1"], "letterbox")


@pytest.mark.parametrize(
    ("raw", "outputs"),
    [(False, {"boxes": (2, 48, 4), "scores": (2, 48, 2)}), (True, {"head0": (2, 14, 4, 6)})],
)
def test_an_exports_graph(tmp_path, raw, outputs):
    model = random_model(small_detector(width=96))
    path = export_onnx(model, tmp_path / "a.onnx", raw=raw)
    graph, images = onnx.load(path).graph, noise(model.network, 2)
    results = OnnxRunner(path.read_bytes())(images)
    assert [value.name for value in graph.input] == ["images"]
    assert {value.name: result.shape for value, result in zip(graph.output, results, strict=True)} == outputs
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
    net = cv2.dnn.readNetFromONNX(str(path))
    net.setInput(images[:1])
    for theirs, ours in zip(net.forward(list(outputs)), results, strict=True):
        assert theirs == pytest.approx(ours[:1], rel=1e-3, abs=1e-3)


def test_bad_exports(tmp_path):
    path = export_onnx(random_model(small_detector()), tmp_path / "a.onnx")
    with pytest.raises(AnchorkitError, match="are fixed"):
        Detector(path, size=128)
    for content in (b"", b"text", path.read_bytes()[:999]):
        with pytest.raises(AnchorkitError, match="not a whole ONNX file from anchorkit"):
            Detector(write(tmp_path / "b.onnx", content))
