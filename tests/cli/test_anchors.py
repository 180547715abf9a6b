import pytest

from tests.helpers import voc_folder


def test_anchors_in_cells_and_in_pixels(cli, tmp_path):
    rows = [("a", 0, 0, 128, 192), ("a", 5, 5, 5, 9), ("a", 0, 0, 9, 9, "<difficult>1</difficult>")]
    data = voc_folder(tmp_path, {"one": rows}, (832, 832), images=False)
    done = cli("anchors", data, "-k", 1)
    assert "anchors=2,3\n" in done.out
    assert "anchors=64,96\nnum=1\nmask=0\n" in done.out
    assert "416x416, stretched" in done.out
    assert "one.xml:5" in done.err
    assert "Left out 1 boxes marked difficult" in done.err
    found = cli("anchors", data, "-k", 1, "--json").json
    assert [found[key] for key in ("anchors", "mean_iou", "boxes", "images")] == [[[64, 96]], 1, 1, 1]


@pytest.mark.parametrize(("resize", "expected"), [("letterbox", [64, 64]), ("stretch", [64, 113.78])])
def test_geometry(cli, tmp_path, resize, expected):
    data = voc_folder(tmp_path, {"one": [("a", 0, 0, 192, 192)]}, (1920, 1080), images=False)
    assert cli("anchors", data, "-k", 1, "--size", 640, "--resize", resize, "--json").json["anchors"] == [
        expected
    ]
