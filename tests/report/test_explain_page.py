import math
import re

import numpy as np
import pytest

import anchorkit
from anchorkit import AnchorkitError, Detector
from anchorkit.inference.explanation import explain_detections
from anchorkit.media.images import read_image
from tests.helpers import cfg_text, constant_model, picture, random_model, small_detector, write

LN2 = math.log(2)


def numbers(page, selector):
    text = page.inner_text(f"{selector} td:last-child").replace("−", "-")
    return list(map(float, re.findall(r"-?[\d.]+", text)))


def two_heads(options):
    output = (
        f"convolutional filters=14 size=1 activation={'logistic' if 'new_coords' in options else 'linear'}"
    )
    down = "convolutional filters=8 size=3 stride=2 pad=1 activation=leaky"
    head = f"yolo {options} num=4 classes=2 anchors=8,12,14,9,30,20,25,40 mask="
    return cfg_text(
        down, down, down, output, f"{head}0,1", "route layers=-3", down, output, f"{head}2,3", width=96
    )


@pytest.mark.parametrize(
    "cfg",
    [
        small_detector("region", width=96),
        two_heads("scale_x_y=1.2 nms_kind=diounms"),
        two_heads("new_coords=1"),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"resize": "letterbox", "agnostic": True}, {"classes": 1, "iou": 0.2}]
)
def test_the_steps_end_in_the_detectors_boxes(tmp_path, cfg, options):
    image = read_image(picture(tmp_path / "a.jpg", (70, 150)))
    detector = Detector(random_model(cfg), **options)
    decodes = explain_detections(detector, detector.read(image)).decodes
    assert all(decodes[one.winner].score >= one.score for one in decodes if one.winner >= 0)
    assert any(one.winner < 0 for one in decodes)
    for threshold in (0.02, 0.25):
        found = detector(image, threshold=threshold)
        kept = [one for one in decodes if one.score > threshold and one.winner < 0 and one.inside]
        assert [one.class_id for one in kept] == found.class_ids.tolist()
        values = np.reshape([[*one.box, one.score] for one in kept], (-1, 5))
        assert np.allclose(values, np.c_[found.xyxy, found.scores], atol=1e-3)


def test_a_decode_worked_by_hand(open_page, tmp_path):
    """The anchor is 16×32. With tx = ln 3, σ is 0.75, and tw = ln 2 doubles the width."""
    model = constant_model(small_detector(), [[math.log(3), 0, LN2, 0, 0, 20, -20], [0, 0, 0, 0, -20, 0, 0]])
    anchorkit.explain(model, np.zeros((128, 128, 3), np.uint8), tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    page.focus("#stage")
    for key in ("ArrowRight", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert "cx = 1 and row cy = 2" in page.inner_text("#story")
    rows = [numbers(page, f"#{row}") for row in ("bx", "by", "bw", "bh", "score", "corners")]
    assert rows == [[28], [40], [32], [32], [0.5], [24, 48, 88, 112]]
    assert "tx = 1.099, so σ(tx) = 0.750" in page.inner_text("#bx")
    drawn = page.locator("#chosen .anchor")
    assert [drawn.get_attribute(key) for key in ("x", "y", "width", "height")] == ["16", "24", "16", "32"]
    assert page.locator("#grid .heat").count() == 16


@pytest.mark.parametrize("width", [360, 1280])
def test_by_mouse_and_keyboard(cli, open_page, shapes_model, shapes, tmp_path, width):
    photo = shapes / "images/val/0000.jpg"
    names = write(tmp_path / "odd.names", "</script><script>alert(1)</script>\n<img src=x>\n猫 & co")
    assert cli("explain", shapes_model, photo, "--names", names, "--out", tmp_path / "page.html").code == 0
    page = open_page(tmp_path / "page.html")
    page.set_viewport_size({"width": width, "height": 800})
    assert page.inner_text("h1") == "What small sees in 0000.jpg"

    def detect(*options):
        return cli("detect", shapes_model, photo, "--names", names, "--json", *options).json["detections"]

    buttons = page.locator("#boxes .kept")
    for button, one in zip(buttons.all(), detect(), strict=True):
        button.click()
        assert button.inner_text() == f"{one['name']} {one['score']:.2f}"
        assert numbers(page, "#corners") == pytest.approx(one["box"], abs=0.011)
        assert numbers(page, "#score") == pytest.approx([one["score"]], abs=6e-4)
    buttons.first.press("Enter")
    assert buttons.first.get_attribute("aria-pressed") == "true"
    page.locator("#stage").scroll_into_view_if_needed()
    cell = page.locator("#chosen .cell").bounding_box()
    page.locator("#stage").click(position={"x": page.locator("#stage").bounding_box()["width"] / 2, "y": 3})
    assert "row 0" in page.inner_text("#heading") or "cy = 0" in page.inner_text("#story")
    page.mouse.click(cell["x"] + cell["width"] / 2, cell["y"] + cell["height"] / 2)
    assert buttons.first.get_attribute("aria-pressed") == "true"

    page.press("#threshold", "Home")
    assert buttons.count() == len(detect("--threshold", 0.01))
    page.press("#removed", "Space")
    removed = len(detect("--threshold", 0.01, "--iou", 1)) - buttons.count()
    assert page.locator("#outlines .removed").count() == removed > 0
    page.locator("#boxes .removed").first.click()
    assert page.inner_text("#fate").startswith("NMS removed it")
    page.locator("#threshold").click()
    assert buttons.count() == len(detect("--threshold", page.input_value("#threshold")))
    page.press("#threshold", "End")
    assert page.locator("#boxes button").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_head_has_its_own_grid(open_page, tmp_path):
    anchorkit.explain(random_model(two_heads("")), picture(tmp_path / "a.jpg"), tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    for name, cells in (("6×4", 24), ("12×8", 96)):
        page.get_by_label(name).check()
        assert page.locator("#grid .heat").count() == cells


def test_only_a_raw_export_can_be_explained(shapes_model, shapes, tmp_path):
    photo = shapes / "images/val/0000.jpg"
    assert len(
        anchorkit.explain(
            anchorkit.export_onnx(shapes_model, tmp_path / "raw.onnx", raw=True), photo, tmp_path / "a.html"
        )
    )
    with pytest.raises(AnchorkitError, match="--raw"):
        anchorkit.explain(
            anchorkit.export_onnx(shapes_model, tmp_path / "whole.onnx"), photo, tmp_path / "b.html"
        )
    with pytest.raises(AnchorkitError, match="already exists"):
        anchorkit.explain(shapes_model, photo, tmp_path / "a.html")
