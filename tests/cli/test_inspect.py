import pytest

from anchorkit import export_onnx, inspect_model, save_model
from tests.helpers import cfg_text, random_model, small_detector, write


def test_counts_by_hand(cli, tmp_path):
    layers = (
        "conv filters=6 size=3 stride=2 pad=1 groups=3 batch_normalize=1",
        "conv filters=6 activation=linear",
    )
    model = random_model(cfg_text(*layers, "region classes=1 softmax=1 anchors=2,3", width=8, height=16))
    save_model(model, tmp_path / "a.cfg")
    for path in (tmp_path / "a.cfg", export_onnx(model, tmp_path / "a.onnx")):
        found = cli("inspect", path, "--json").json
        assert (found["parameters"], found["flops"]) == (54 + 12 + 36 + 6, 2 * (54 + 36) * 4 * 8)
        assert (found["heads"][0]["anchors"], found["heads"][0]["cells"], found["mistakes"]) == (
            [[4, 6]],
            [[2, 3]],
            [],
        )
    assert "anchors in pixels: 4,6" in cli("inspect", tmp_path / "a.cfg").out


@pytest.mark.parametrize(
    ("name", "billions"), [("yolov2", 29.464), ("yolov3", 65.864), ("yolov4-tiny", 6.908)]
)
def test_flops_are_the_sum_of_what_darknet_prints_for_convolutions(shared, name, billions):
    assert inspect_model(shared / "cfg" / f"{name}.cfg").flops / 1e9 == pytest.approx(billions, abs=0.001)


def two_heads(first, second):
    output = "conv filters=6 activation=linear"
    coarse, fine = (f"yolo classes=1 num=2 {options}" for options in (first, second))
    return cfg_text("maxpool", "maxpool stride=2", output, coarse, "route layers=0", output, fine)


@pytest.mark.parametrize(
    ("cfg", "cause"),
    [
        (small_detector("region", options="anchors=32,64,80,48"), "divide pixels by 16"),
        (small_detector(options="anchors=1,2,2.5,1.5"), "grid cells"),
        (small_detector(options="anchors=.1,.2,.5,.5"), "fractions"),
        (small_detector(options="anchors=16,32,900,400"), "far larger"),
        (small_detector().replace("=linear", "=leaky"), "not linear"),
        (small_detector(options="ignore_tresh=.5"), "is it ignore_thresh?"),
        (small_detector(net="max_batches=60 steps=400 scales=.1"), "past max_batches"),
        (two_heads("mask=1 anchors=5,5,9,9", "mask=0 anchors=5,6,9,9"), "anchor list differs"),
        (two_heads("mask=0 anchors=5,5,9,9", "mask=1 anchors=5,5,9,9"), "finer head has larger"),
        (two_heads("mask=1 anchors=5,5,9,9", "mask=1 anchors=5,5,9,9"), "anchor 0 is in no mask"),
    ],
    ids=range(10),
)
def test_likely_mistakes(tmp_path, cfg, cause):
    first = inspect_model(write(tmp_path / "a.cfg", cfg)).mistakes[0]
    assert (cause in first.message, first.line > 0) == (True, True)


def test_weights_that_do_not_fit_are_pointed_out(shared):
    (mistake,) = inspect_model(shared / "models/yolo-lite/tiny-yolov2-trial8.cfg").mistakes
    assert "2,289,284 bytes" in mistake.message
