import gc
import io
import json
import pickle
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from anchorkit import AnchorkitError, Detections, Detector
from tests.helpers import constant_model, small_detector

FOUND = Detections(
    np.array([[1, 2, 30, 40], [5, 5, 9.125, 9]]), np.array([1, 0]), np.array([0.75, 0.5]), ("cat", "dog")
)


@pytest.fixture
def photo(shapes):
    return shapes / "images/val/0000.jpg"


def test_results_index_filter_and_iterate():
    assert FOUND[0] == ((1, 2, 30, 40), 0.75, 1, "dog")
    assert FOUND[-1].name == FOUND[np.int64(1)].name == "cat"
    assert [one.name for one in FOUND] == FOUND.class_names.tolist() == ["dog", "cat"]
    for rows in (FOUND.scores < 0.6, FOUND.class_names == "cat", slice(1, None), [1], [False, True]):
        assert list(FOUND[rows]) == [FOUND[1]]
    assert (len(FOUND[[]]), FOUND[:0].to_dicts(), FOUND[:0].names) == (0, [], ("cat", "dog"))
    assert not FOUND[:0][FOUND[:0].class_names == "cat"]
    with pytest.raises(IndexError):
        FOUND[2]
    assert Detections(FOUND.xyxy, FOUND.class_ids, FOUND.scores)[0].name == "1"


def test_results_go_into_pandas_and_supervision(monkeypatch):
    table = pd.DataFrame(FOUND.to_dicts())
    assert table.groupby("name").score.max().to_dict() == {"cat": 0.5, "dog": 0.75}
    theirs = FOUND.to_supervision()
    assert (theirs.box_area.tolist(), theirs["class_name"].tolist()) == ([1102, 16.5], ["dog", "cat"])
    assert len(FOUND[:0].to_supervision()) == 0
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(AnchorkitError, match="pip install supervision"):
        FOUND.to_supervision()


def test_dicts_are_what_the_command_prints(cli, shapes_model, photo):
    printed = cli("detect", shapes_model, photo, "--json").json["detections"]
    assert json.loads(json.dumps(Detector(shapes_model)(photo).to_dicts())) == printed != []


def test_every_form_of_an_image_gives_the_same_boxes_and_drawing(shapes_model, photo):
    detector = Detector(shapes_model)
    expected = detector(photo)
    content = photo.read_bytes()
    Image.open(photo).save(just_written := io.BytesIO(), "png")
    with photo.open("rb") as file:
        forms = [content, bytearray(content), memoryview(content), file, just_written, Image.open(photo)]
        for found in [*map(detector, forms), detector(np.array(Image.open(photo))[..., ::-1], bgr=True)]:
            assert np.allclose(found.xyxy, expected.xyxy, atol=0.5)
            assert np.abs(np.subtract(found.draw(), expected.draw(), dtype=int)).mean() < 1
        assert [len(found) for found in detector.batch(forms * 3)] == [len(expected)] * 18
    assert np.any(np.asarray(expected.draw()) != np.asarray(expected[:0].draw()))
    assert Image.open(io.BytesIO(expected._repr_jpeg_())).size == Image.open(photo).size


def test_a_streams_latest_result_can_always_draw_itself(shapes_model, photo):
    frames = [np.array(Image.open(photo))] * 40
    assert len({found.draw().tobytes() for found in Detector(shapes_model, threads=8).stream(frames)}) == 1


def test_what_is_no_image_is_refused(shapes_model, photo):
    detector = Detector(shapes_model)
    with photo.open() as text, photo.open("rb") as closed:
        closed.close()
        cases = {"readable": b"", "damaged": photo.read_bytes()[:700], "text": text, "closed": closed}
        for message, image in cases.items():
            with pytest.raises(AnchorkitError, match=message):
                detector(image)
    with pytest.raises(AnchorkitError, match="one image"):
        detector.batch(photo.read_bytes())


def test_collected_results_do_not_hold_their_frames(shapes_model, photo):
    detector = Detector(shapes_model)
    frames = [np.array(Image.open(photo)) for _ in range(20)]
    results = list(map(detector, frames))
    alive = list(map(weakref.ref, frames))
    del frames
    gc.collect()
    assert sum(frame() is not None for frame in alive) <= 8
    assert results[0]._repr_jpeg_() is None
    with pytest.raises(AnchorkitError, match="Give it to `draw`"):
        results[0].draw()
    assert results[0].draw(photo) == results[-1].draw()
    assert list(pickle.loads(pickle.dumps(results[-1]))) == list(results[-1])


@pytest.mark.parametrize("tile", [False, True])
def test_classes_and_agnostic(tile):
    """Every cell has one box, which is class 0 with a score of 0.88 and class 1 with 0.73."""
    model = constant_model(small_detector(), [[0, 0, -1, -1, 20, 2, 1], [0, 0, 0, 0, -20, 0, 0]])
    image = np.zeros((64, 100 if tile else 64, 3), np.uint8)

    def counts(**options):
        return np.bincount(Detector(model, tile=tile, **options)(image).class_ids, minlength=2).tolist()

    each = counts()[0]
    assert counts() == counts(classes="class 0, 1") == [each, each]
    assert counts(agnostic=True) == counts(classes=0) == [each, 0]
    assert counts(classes=["CLASS 1"], agnostic=True) == counts(classes=np.array([1])) == [0, each]
    for wrong in ("cow", 2, -1, "0,cow", ","):
        with pytest.raises(AnchorkitError, match="no class"):
            counts(classes=wrong)


def test_the_command_takes_classes(cli, shapes_model, shapes):
    lines = cli(
        "detect", shapes_model, shapes / "images/val", "--classes", "disc,2", "--agnostic", "--json"
    ).out
    assert {one["name"] for line in lines.splitlines() for one in json.loads(line)["detections"]} == {
        "disc",
        "wedge",
    }
