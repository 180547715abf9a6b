import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorkit import AnchorkitError, Anchors, Network, Resize
from anchorkit.models import MODELS
from anchorkit.network import read_network
from tests.helpers import cfg_text, layout, small_detector, write


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("width=64", "width = 64#900").replace("leaky", "leaky # note"),
        lambda text: "# title\n; more\n" + text.upper(),
        lambda text: text.replace("[convolutional]", "[conv]").replace("[net]", "\t[network] "),
        lambda text: text.replace("num=2", "num=2\nnum=9"),
    ],
)
def test_cfgs_as_people_type_them(change):
    assert layout(Network.from_cfg(change(small_detector()))) == layout(Network.from_cfg(small_detector()))


def test_wrong_filters_are_named_with_the_line_and_the_right_value(tmp_path):
    text = cfg_text("conv size=1 filters=60", "yolo classes=7 mask=0,1,2 num=3 anchors=1,1,2,2,3,3")
    with pytest.raises(AnchorkitError, match=r"(?s)a\.cfg:7: filters=60.*Set filters=36"):
        read_network(write(tmp_path / "a.cfg", text))


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        (["lstm"], r":5: \[lstm\] is not supported"),
        (["conv activation=wobble"], ":6: .*activation='wobble'"),
        (["conv xnor=1"], ":6: .*xnor='1' is not supported"),
        (["conv filters=many"], ":6: .*filters='many'"),
        (["conv stride=0"], ":6: .*stride='0'"),
        (["conv filters=4 groups=2"], ":7: .*groups"),
        (["conv size=99"], "has no pixels left"),
        (["conv", "route layers=-3"], ":7: .*layers"),
        (["conv filters=6", "yolo classes=1 anchors=1,2,3"], ":9: .*anchors"),
        (["conv filters=6", "yolo classes=1 anchors=1,2 mask=1"], ":10: .*mask"),
        (["conv filters=6", "yolo classes=1 anchors=1,2", "conv"], "reads a head's output"),
        (["conv filters=99999", "conv filters=99999"], "too large"),
        (["upsample stride=99999"], "too large"),
        (
            ["upsample stride=200", *["maxpool size=1"] * 5, "route layers=0,1", "shortcut from=2,3,4"],
            "at once",
        ),
        (["conv filters=6 activation=linear", "yolo classes=1 anchors=1,2 new_coords=1"], ":7: .*activation"),
        (["conv filters=6", "route layers=-1 groups=4"], ":9: .*groups"),
        (["conv", "conv filters=2", "scale_channels from=0"], "cannot multiply"),
        (["conv", "shortcut from=0 weights_type=per_channel"], ":8: .*weights_type"),
        (["conv nonsense"], ":6: cannot read 'nonsense'"),
        ([], "not a network"),
    ],
)
def test_bad_cfgs(tmp_path, layers, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_network(write(tmp_path / "a.cfg", cfg_text(*layers)))


@settings(max_examples=300)
@given(st.integers(0, 200), st.sampled_from(["", "0", "-1", "1e99", "nan", "1,2", "x", "3", "0.5", "999999"]))
def test_any_value_gives_a_network_that_reads_back_or_our_own_error(position, value):
    lines = MODELS["yolov3-tiny"].build(2).to_cfg().split()
    lines[position % len(lines)] = f"{lines[position % len(lines)].partition('=')[0]}={value}"
    try:
        network = Network.from_cfg("\n".join(lines))
    except AnchorkitError:
        return
    assert layout(Network.from_cfg(network.to_cfg())) == layout(network)


@pytest.mark.parametrize("name", ["yolov2", "yolov3-tiny", "yolov3-mobile"])
def test_a_size_that_does_not_divide_offers_those_that_do(name):
    with pytest.raises(AnchorkitError, match="576x576 or 608x608"):
        MODELS[name].build(1).with_resize(Resize(590))


def test_yolov3_at_600_is_refused(shared):
    with pytest.raises(AnchorkitError, match="576x576 or 608x608"):
        read_network(shared / "cfg" / "yolov3.cfg").with_resize(Resize(600))


@pytest.mark.parametrize(("name", "written"), [("yolov2", "2,3"), ("yolov3-tiny", "64,96")])
def test_anchors_are_written_in_each_heads_own_unit(name, written):
    network = MODELS[name].build(20)
    changed = network.with_heads(anchors=Anchors([[64, 96]], masks=((0,),) * len(network.heads)), classes=3)
    again = Network.from_cfg(changed.to_cfg())
    assert f"anchors={written}\n" in changed.to_cfg()
    assert [(head.anchors.tolist(), head.shape.channels) for head in again.heads] == [([[64, 96]], 8)] * len(
        network.heads
    )


def test_uneven_and_overlapping_masks_are_obeyed():
    anchors = Anchors(np.arange(1, 11).reshape(5, 2), masks=((2, 3, 4), (1, 2)))
    network = MODELS["yolov3-tiny"].build(1).with_heads(anchors=anchors)
    assert [head.shape.channels for head in network.heads] == [18, 12]
    assert network.heads[1].anchors.tolist() == [[3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("name", "stock", "classes"),
    [
        ("yolov2", "yolov2-voc", 20),
        ("yolov2-tiny", "yolov2-tiny-voc", 20),
        ("yolov3-tiny", "yolov3-tiny", 80),
        ("yolov3", "yolov3", 80),
        ("darknet19", "darknet19", 1000),
    ],
)
def test_built_in_networks_have_darknets_layers(shared, name, stock, classes):
    theirs = layout(read_network(shared / "cfg" / f"{stock}.cfg").with_resize(Resize(MODELS[name].side)))
    assert layout(MODELS[name].build(classes)) == theirs[: -1 if name == "darknet19" else None]  # [cost]


def test_yolov2_maps_416_to_13():
    (head,) = MODELS["yolov2"].build(20).heads
    assert (head.shape, len(head.anchors)) == ((125, 13, 13), 5)


def test_anchors_past_num_are_unused_as_in_darknet():
    (head,) = Network.from_cfg(small_detector(options="anchors=1,2,3,4,5,6")).heads
    assert head.all_anchors.tolist() == [[1, 2], [3, 4]]
