import re

import numpy as np
import pytest
import yaml

from anchorkit import AnchorkitError, Network, read_dataset, study_anchors
from anchorkit.anchors.darknet_file import DarknetFile
from anchorkit.models import MODELS
from anchorkit.network import read_network
from tests.helpers import csv_dataset, small_detector, write

YOLOV5 = """\ufeff# café
nc: 80  # classes
anchors:
  - [10,13, 16,30]  # P3/8
  # between
  - [30,61, 62,45]  # P4/16

backbone:
  [[-1, 1, Focus, [64, 3]], [-1, 1, Conv, [128, 3, 2]],
   [-1, 1, Conv, [128, 3, 2]], [-1, 1, Conv, [256, 3, 2]]]
head:
  [[-1, 1, nn.Upsample, [None, 2, nearest]], [[-1, 2], 1, Concat, [1]], [[5, 3], 1, Detect, [nc, anchors]]]
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    wh = np.exp(np.random.default_rng(0).uniform(np.log(64), np.log(350), (300, 2)))
    return read_dataset(csv_dataset(tmp_path_factory.mktemp("boxes"), wh))


def without_values(content):
    return re.sub(rb"(?im)^(\s*(?:anchors|num|mask|filters|classes)\s*=[ \t]*)[\d., ]*\d", rb"\1", content)


@pytest.mark.parametrize(
    ("layer", "stride"),
    [
        ("[convolutional]\nactivation=hard_mish\nantialiasing=1\nstride=2", 2),
        ("[convolutional]\nsize=3\npad=1\nstride_x=4\nstride_y=4", 4),
        ("[local_avgpool]\nsize=2\nstride=2", 2),
        ("[batchnorm]", 1),
    ],
)
def test_strides_are_found_through_layers_that_cannot_run(tmp_path, layer, stride):
    text = f"[net]\nwidth=64\nheight=64\nchannels=3\n{layer}\n[convolutional]\nfilters=1\n[yolo]\n"
    assert DarknetFile.read(write(tmp_path / "a.cfg", text), None, None).target.strides == (stride,)
    with pytest.raises(AnchorkitError):
        Network.from_cfg(text)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", ["yolov2", "yolov3-tiny"])
def test_only_the_values_change(data, tmp_path, name, line_end):
    text = MODELS[name].build(20).to_cfg().replace("anchors=", "#anchors=1,2\n  Anchors = ").encode()
    text = re.sub(rb"(filters=\d+)", b"\\1 \t# caf\xe9", b"\xef\xbb\xbf" + text.rstrip()).replace(
        b"\n", line_end
    )
    study = study_anchors(data, 7, cfg=write(tmp_path / "in.cfg", text), write=tmp_path / "out.cfg")
    network = read_network(tmp_path / "out.cfg")
    assert without_values((tmp_path / "out.cfg").read_bytes()) == without_values(text)
    assert network.anchors.shapes == pytest.approx(study.anchors.shapes, abs=1e-3)
    assert (network.anchors.masks, network.classes) == (study.anchors.masks, 20)


def test_uneven_masks_and_classes_carry_their_filters(data, tmp_path):
    cfg = write(tmp_path / "in.cfg", MODELS["yolov3-tiny"].build(80).to_cfg())
    uneven = study_anchors(data, cfg=cfg, write=tmp_path / "out.cfg", uneven=True, set_classes=True)
    assert [(head.mask, head.shape.channels) for head in read_network(tmp_path / "out.cfg").heads] == [
        ((1, 2, 3, 4, 5), 30),
        ((0,), 6),
    ]
    assert uneven.score.mean_iou > study_anchors(data, cfg=cfg).score.mean_iou + 0.02


def test_a_half_edited_cfg_is_mended(data, tmp_path):
    text = (
        small_detector()
        .replace("classes=2", "classes=7")
        .replace("anchors=16,32,40,24\n", "")
        .replace("num=2\n", "")
    )
    study_anchors(data, 3, cfg=write(tmp_path / "in.cfg", text), write=tmp_path / "out.cfg")
    (head,) = read_network(tmp_path / "out.cfg").heads
    assert (head.mask, head.shape.channels) == ((0, 1, 2), 36)


def test_a_regions_cells_follow_its_own_stride(tmp_path):
    cfg = write(tmp_path / "in.cfg", small_detector("region", width=416, height=416))
    study_anchors(csv_dataset(tmp_path, [[64, 96]]), 1, cfg=cfg, write=tmp_path / "out.cfg")
    assert "anchors=4,6\n" in (tmp_path / "out.cfg").read_text()


def test_every_stock_detector(shared, data, tmp_path):
    strides = {"yolov2": (32,), "yolov3-tiny_3l": (32, 16, 8), "yolov3-tiny": (32, 16), "yolov3": (32, 16, 8)}
    strides |= {"yolov4-tiny": (32, 16), "yolov4": (8, 16, 32), "yolov7-tiny": (8, 16, 32)}
    anchors = {}
    for path in sorted((shared / "cfg").glob("yolo*.cfg")):
        file = DarknetFile.read(path, None, None)
        assert file.target.strides == next(
            value for key, value in strides.items() if path.stem.startswith(key)
        )
        key = file.target.strides, file.target.k
        anchors[key] = anchors.get(key) or study_anchors(data, cfg=path).anchors
        assert without_values(file.rewritten(anchors[key], 3).encode()) == without_values(path.read_bytes())
    assert len(anchors) == 4


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_yolov5_model_keeps_its_comments(data, tmp_path, line_end):
    text = YOLOV5.replace("\n", line_end)
    study = study_anchors(
        data, 6, cfg=write(tmp_path / "in.yaml", text), write=tmp_path / "out.yaml", set_classes=True
    )
    rows = [
        ", ".join(f"{side:g}" for side in study.anchors.shapes[list(mask)].ravel())
        for mask in study.anchors.masks
    ]
    expected = text.replace("80", "1", 1).replace("10,13, 16,30", rows[0]).replace("30,61, 62,45", rows[1])
    assert (tmp_path / "out.yaml").read_bytes() == expected.encode()
    assert (study.target.strides, str(study.anchors.resize)) == ((8, 16), "640x640, letterboxed")


@pytest.mark.parametrize(
    "anchors", ["anchors: 2  # a head\n", "anchors:\n- - 1\n  - 2\n  - 3\n  - 4\n- [5, 6, 7, 8]\n"]
)
def test_other_ways_to_write_yolov5s_anchors(data, tmp_path, anchors):
    text = re.sub(r"(?s)anchors:.*?\n\n", anchors, YOLOV5, count=1)
    study = study_anchors(data, cfg=write(tmp_path / "in.yml", text), write=tmp_path / "out.yml")
    rows = [study.anchors.shapes[list(mask)].ravel().tolist() for mask in study.anchors.masks]
    assert yaml.safe_load((tmp_path / "out.yml").read_bytes()) == {**yaml.safe_load(text), "anchors": rows}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "train: images\nnames: [a]", "not a YOLOv5 model"),
        ("a.yaml", "anchors: [[1, 2], [1, 2, 3, 4]]", "not a YOLOv5 model"),
        (
            "a.cfg",
            Network(MODELS["darknet19"].build(3).sections).to_cfg(),
            r"no \[region\] or \[yolo\]",
        ),
        ("a.cfg", small_detector("Gaussian_yolo"), "not supported"),
    ],
)
def test_files_without_anchors_to_set(data, tmp_path, name, text, cause):
    with pytest.raises(AnchorkitError, match=cause):
        study_anchors(data, cfg=write(tmp_path / name, text), write=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_model_file_is_never_written_over(data, tmp_path):
    cfg = write(tmp_path / "in.yaml", YOLOV5)
    with pytest.raises(AnchorkitError, match="would replace an input"):
        study_anchors(data, cfg=cfg, write=cfg, overwrite=True)
    assert cfg.read_text() == YOLOV5


def test_unknown_modules_never_cost_a_head(data, tmp_path, caplog):
    cfg = write(
        tmp_path / "in.yaml", YOLOV5.replace("Conv", "ShuffleBlock").replace("nc: 80", "nc: &n 80\nalso: *n")
    )
    assert study_anchors(data, cfg=cfg, strides="8,16").target.strides == (8, 16)
    assert study_anchors(data, cfg=cfg, write=tmp_path / "out.yaml", set_classes=True).target.strides == (
        16,
        32,
    )
    assert "uses ShuffleBlock, so its strides are taken as 16, 32" in caplog.text
    written = yaml.safe_load((tmp_path / "out.yaml").read_bytes())
    assert (len(written["anchors"]), written["nc"], written["also"]) == (2, 1, 1)


@pytest.mark.parametrize(
    ("options", "cause"), [({"strides": "16"}, "set its strides"), ({"size": "608x300"}, "do not divide")]
)
def test_a_cfgs_strides_are_its_own(data, tmp_path, options, cause):
    with pytest.raises(AnchorkitError, match=cause):
        study_anchors(data, cfg=write(tmp_path / "a.cfg", small_detector("region")), **options)
