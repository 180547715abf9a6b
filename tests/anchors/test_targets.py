"""Each target's text, read back as its framework reads it, must give the anchors that were scored."""

import ast
import re
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from anchorkit import AnchorkitError, design_anchors, read_dataset, score_anchors, study_anchors
from anchorkit.anchors.shapes import by_area
from anchorkit.anchors.stock import parse_anchors
from anchorkit.anchors.targets import TARGETS
from anchorkit.geometry import ShortSide
from tests.helpers import csv_dataset


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    wh = np.exp(
        np.random.default_rng(0).normal(4, 0.7, (600, 1)) + np.random.default_rng(1).normal(0, 0.3, (600, 2))
    )
    return read_dataset(
        csv_dataset(tmp_path_factory.mktemp("boxes"), np.minimum(wh * (1, 1.6), 590), (800, 600))
    )


def pairs(values):
    return np.array(ast.literal_eval(f"[{values}]") if isinstance(values, str) else values, float).reshape(
        -1, 2
    )


def python(text, **names):
    exec(text, names)
    return names


def darknet(text, strides):
    lists = [pairs(line) for line in re.findall(r"^anchors=(.*)", text, re.MULTILINE)]
    masks = [list(map(int, line.split(","))) for line in re.findall(r"^mask=(.*)", text, re.MULTILINE)]
    assert re.findall(r"^num=(.*)", text, re.MULTILINE) == [str(len(lists[0]))] * len(strides)
    assert re.findall(r"filters=(\d+)", text) == [str(len(mask) * 6) for mask in masks or lists]
    return (
        {s: shapes[mask] for s, shapes, mask in zip(strides, lists, masks, strict=True)}
        if masks
        else {32: 32 * lists[0]}
    )


def paddle(text):
    config = yaml.safe_load(text)
    head, target = config["YOLOv3Head"], config["TrainReader"]["batch_transforms"][-1]["Gt2YoloTarget"]
    assert head.items() <= target.items()
    assert all(type(side) is int for pair in head["anchors"] for side in pair)
    return {
        s: pairs(head["anchors"])[mask] for s, mask in zip((32, 16, 8), head["anchor_masks"], strict=True)
    }


def k210(text):
    calls = []
    python(text, task=None, kpu=SimpleNamespace(init_yolo2=lambda *arguments: calls.append(arguments)))
    ((*_, count, sides),) = calls
    assert (count, len(sides)) == (5, 10)
    return {32: 32 * pairs(sides)}


def pyramid(sizes, ratios):
    levels = zip((4, 8, 16, 32, 64), sizes, strict=True)
    return {
        stride: pairs([(s / r**0.5, s * r**0.5) for s in level for r in ratios]) for stride, level in levels
    }


def torchvision(text):
    generator = python(text, AnchorGenerator=dict)["anchor_generator"]
    assert len(generator["aspect_ratios"]) == 5
    return {
        s: 2 * (wh / 2).round()
        for s, wh in pyramid(generator["sizes"], generator["aspect_ratios"][0]).items()
    }


def detectron2(text):
    generator = yaml.safe_load(text)["MODEL"]["ANCHOR_GENERATOR"]
    return pyramid(generator["SIZES"], *generator["ASPECT_RATIOS"])


def tensorflow(text):
    scales, ratios = map(ast.literal_eval, re.findall(r"\[.*\]", text))
    return {16: 256 * pairs([(s * r**0.5, s / r**0.5) for s in scales for r in ratios])}


def by_stride(strides, groups):
    return dict(zip(strides, map(pairs, groups), strict=True))


READERS = {
    "yolov2": lambda text: darknet(text, [32]),
    "yolov3": lambda text: darknet(text, [32, 16, 8]),
    "yolov3-tiny": lambda text: darknet(text, [32, 16]),
    "yolov4": lambda text: darknet(text, [8, 16, 32]),
    "yolov5": lambda text: by_stride((8, 16, 32), yaml.safe_load(text)["anchors"]),
    "yolov7": lambda text: by_stride((8, 16, 32), yaml.safe_load(text)["anchors"]),
    "mmyolo": lambda text: by_stride(
        (8, 16, 32), python(text)["model"]["bbox_head"]["prior_generator"]["base_sizes"]
    ),
    "mmdet": lambda text: by_stride(
        (32, 16, 8), python(text)["model"]["bbox_head"]["anchor_generator"]["base_sizes"]
    ),
    "paddle": paddle,
    "keras-yolo3": lambda text: by_stride((8, 16, 32), np.split(pairs(text), 3)),
    "tao": lambda text: {
        stride: pairs(yaml.safe_load(text)[f"{name}_anchor_shape"])
        for stride, name in ((32, "big"), (16, "mid"), (8, "small"))
    },
    "k210": k210,
    "stm32": lambda text: {32: 32 * pairs(yaml.safe_load(text)["postprocessing"]["yolo_anchors"])},
    "torchvision": torchvision,
    "detectron2": detectron2,
    "tensorflow": tensorflow,
}
# Input pixels to a source pixel, across and down, for 800×600 images.
SCALES = {
    "yolov2 yolov3 yolov3-tiny stm32": (416 / 800, 416 / 600),
    "yolov4 paddle": (608 / 800, 608 / 600),
    "k210": (224 / 800, 224 / 600),
    "yolov5 yolov7 mmyolo": 640 / 800,
    "mmdet": 608 / 800,
    "keras-yolo3 tao": 416 / 800,
    "torchvision detectron2": (1067 / 800, 800 / 600),
    "tensorflow": 1,
}


@pytest.mark.parametrize("name", TARGETS)
def test_the_pasted_text_is_what_was_scored(data, name, cli):
    study = study_anchors(data, target=name)
    heads = READERS[name](study.paste)
    (scale,) = (scale for names, scale in SCALES.items() if name in names.split())
    wh = (data.xyxy[:, 2:] - data.xyxy[:, :2]) * scale
    assert score_anchors(wh, np.vstack(list(heads.values()))).mean_iou == pytest.approx(
        study.score.mean_iou, abs=1e-5
    )
    assert sum(map(len, heads.values())) == TARGETS[name].k
    again = study_anchors(data, target=name, compare=study.paste)
    assert again.baseline.anchors.shapes[by_area(again.baseline.anchors.shapes.round(1))] == pytest.approx(
        study.anchors.shapes[by_area(study.anchors.shapes.round(1))], abs=0.02
    )
    areas = [heads[stride].prod(axis=1).mean() for stride in sorted(heads)]
    assert areas == sorted(areas)
    assert study.score.mean_iou > study.baseline.score.mean_iou
    assert name in re.sub(r"-\s+", "-", cli("anchors", "--help").out)


def test_sizes_and_ratios_are_recovered():
    wh = [(size / ratio**0.5, size * ratio**0.5) for size in (20, 50, 130, 400) for ratio in (0.25, 1.5, 3)]
    anchors = design_anchors(np.repeat(wh, 3, axis=0), target="tensorflow")
    assert anchors.sizes[0] == pytest.approx((20, 50, 130, 400), rel=0.01)
    assert anchors.ratios == pytest.approx((0.25, 1.5, 3), rel=0.01)


def test_a_pyramids_levels_keep_sizes_that_suit_their_strides():
    sizes = design_anchors(
        np.random.default_rng(0).uniform(8, 20, (200, 2)), target="detectron2", ratios=2
    ).sizes
    assert 10 < sizes[0][0] < 18
    assert all(size >= stock / 1.42 for (size,), stock in zip(sizes[1:], (64, 128, 256, 512), strict=True))


def test_the_long_side_caps_the_short():
    assert ShortSide((1333, 800)).content(np.array([[400, 300], [300, 1200]])).tolist() == [
        [1067, 800],
        [333, 1333],
    ]
    assert ShortSide((1333, 800)).override(400).size == (666, 400)


def test_tiny_keras_wastes_no_box_on_the_anchor_that_it_never_trains(data):
    study = study_anchors(data, 6, target="keras-yolo3")
    assert pairs(study.paste)[0].tolist() == [0.01, 0.01]
    assert (study.anchors.masks, study.load.unmatched) == (((3, 4, 5), (1, 2, 3)), 0)


@pytest.mark.parametrize(
    ("k", "options", "cause"),
    [
        (6, {"target": "k210"}, "k210 assumes 5 anchors"),
        (12, {"target": "keras-yolo3"}, "9 or 6"),
        (8, {"target": "yolov5"}, "a multiple of 3"),
        (2, {"target": "tao"}, "at least 3"),
        (9, {"target": "torchvision"}, "a multiple of 15"),
        (9, {"target": "mmdet", "uneven": True}, "same number"),
        (12, {"target": "tensorflow", "method": "kmeans"}, "k-means cannot"),
        (5, {"target": "yolov2", "strides": "8,16"}, "2 strides do not fit"),
        (5, {"target": "yolov9"}, "unknown target"),
        (5, {"ratios": 2}, "cannot take 2 ratios"),
        ("some", {}, "whole number, or auto"),
        (5, {"multi_scale": "608-320"}, "not a range"),
        (5, {"method": "kmeans", "objective": "ratio"}, "no choice of objective"),
    ],
)
def test_constraints(data, k, options, cause):
    with pytest.raises(AnchorkitError, match=cause):
        design_anchors(data, k, **options)


@pytest.mark.parametrize(
    "text",
    [
        "10,13,  16.5,30",
        "anchors = 10,13, 16.5,30  # stock 9",
        "[(10, 13), (16.5, 30)]",
        "anchors:\n  - [10, 13]  # P3/8\n  - [16.5, 30]",
        "10x13 16.5×30",
        "[yolo]\nmask = 0,1\nanchors = 10,13, 16.5,30\nclasses=80\nnum=2",
        'yolo_anchors2: "10 13; 16.5 30"',
    ],
)
def test_anchors_as_people_paste_them(text):
    assert parse_anchors(text).tolist() == [[10, 13], [16.5, 30]]


@pytest.mark.parametrize(
    "text", ["", "10,13,16", "10,-13", "10,0", "ten,13", "nan,1", "anchors=1,2, 3o,4", "num=2,2"]
)
def test_bad_pasted_anchors(text):
    with pytest.raises(AnchorkitError, match="not a list of anchors"):
        parse_anchors(text)
