import json

import cv2
import numpy as np
import onnx
import pytest

from anchorkit import AnchorkitError, Detector, export_onnx, load_model
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.media.images import read_image
from tests.helpers import noise, picture, random_model, small_detector, write

BOXES = np.array([[[16, 24, 32, 40], [17, 24, 33, 40], [-9, 0, 8, 99], [0, 0, 9, 9]]], np.float32)
SCORES = np.array([[[0.9, 0], [0.8, 0.7], [0.3, 0.1], [0, 0.26]]], np.float32)


def fixed(**options):
    return Detector(random_model(small_detector()), runner=lambda images: (BOXES, SCORES), **options)


def test_boxes_are_thinned_by_class_mapped_back_and_clipped():
    found = fixed(resize="letterbox")(np.zeros((64, 128, 3), np.uint8))
    assert found.xyxy.tolist() == [[32, 16, 64, 48], [34, 16, 66, 48], [0, 0, 16, 64]]
    assert (found.class_ids.tolist(), found.scores.tolist()) == ([0, 1, 0], pytest.approx([0.9, 0.7, 0.3]))


@pytest.mark.parametrize(
    ("options", "count"), [({}, 4), ({"threshold": 0.95}, 0), ({"iou": 0.9}, 5), ({"max_detections": 2}, 2)]
)
def test_selection(options, count):
    assert fixed(**options)(np.zeros((10, 10, 3), np.uint8)).xyxy.shape == (count, 4)


@pytest.mark.parametrize(("channels", "expected"), [(3, [1, 0.2, 0]), (1, [0.299 + 0.2 * 0.587])])
def test_the_network_gets_rgb_from_0_to_1(channels, expected):
    seen = []
    model = random_model(small_detector(channels=channels, width=96))
    Detector(model, runner=lambda images: seen.append(images) or (BOXES, SCORES))(
        np.full((5, 5, 3), (255, 51, 0), np.uint8)
    )
    assert (seen[0].shape, seen[0].dtype) == ((1, channels, 64, 96), np.float32)
    assert seen[0][0, :, 0, 0] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8), None]
)
def test_a_wrong_array_is_refused(image):
    with pytest.raises(AnchorkitError, match="RGB uint8"):
        fixed()(image)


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


def test_a_real_model_finds_what_darknet_does(shared):
    model = load_model(shared / "models" / "yolo-fastest-1.1" / "yolo-fastest-1.1.cfg")
    found = Detector(model)(shared / "photos" / "eagle.jpg")
    frames = json.loads((shared / "reference" / "yolo-fastest-1.1.json").read_text())
    (frame,) = (frame for frame in frames if "eagle" in frame["filename"])
    best = max(frame["objects"], key=lambda entry: entry["confidence"])
    x0, y0, x1, y1 = found.xyxy[0] / (773, 512, 773, 512)
    assert model.names[found.class_ids[0]] == best["name"]
    assert [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0] == pytest.approx(
        list(best["relative_coordinates"].values()), abs=0.02
    )
