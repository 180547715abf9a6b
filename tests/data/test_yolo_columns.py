"""YOLO rows with more than five values, and how classes are numbered."""

import numpy as np
import pytest

from anchorkit import AnchorkitError, read_dataset
from anchorkit.data import collector
from tests.helpers import csv_dataset, write, yolo_folder

SIZE = (100, 100)
TAILS = {"plain": "", "track": " {id}", "score": " 0.87", "both": " 0.87 {id}"}


def read_rows(folder, rows, tail="", settings=None):
    text = "".join(
        f"0 {' '.join(f'{value:.6f}' for value in row)}{tail.format(id=number)}\n"
        for number, row in enumerate(rows)
    )
    yolo_folder(folder, {"a": text}, SIZE)
    if settings:
        write(folder / "data.yaml", settings)
    return read_dataset(folder).xyxy / 100


def random_boxes(rng, count=25):
    sides = rng.uniform(0.05, 0.4, (count, 2))
    return sides / 2 + rng.random((count, 2)) * (1 - sides), sides


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
@pytest.mark.parametrize("points", [0, 1, 2, 4, 17])
@pytest.mark.parametrize("third", [None, "flag", "confidence"])
def test_keypoints_scores_and_track_ids_leave_a_box_as_it_is(tmp_path, points, third, tail):
    rng = np.random.default_rng(0)
    centres, sides = random_boxes(rng)
    keypoints = centres[:, None] + rng.uniform(-0.5, 0.5, (25, points, 2)) * sides[:, None]
    if third:
        extra = rng.integers(1, 3, (25, points)) if third == "flag" else rng.random((25, points))
        keypoints = np.dstack([keypoints, extra])
    found = read_rows(tmp_path, np.hstack([centres, sides, keypoints.reshape(25, -1)]), tail)
    assert found == pytest.approx(np.hstack([centres - sides / 2, centres + sides / 2]), abs=1e-5)


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
@pytest.mark.parametrize("corners", [3, 4, 5, 8, 30, "varied", "oriented"])
@pytest.mark.parametrize("reach", [1, 0.5], ids=["anywhere", "top left"])
def test_outlines_give_their_bounding_boxes(tmp_path, corners, tail, reach):
    rng = np.random.default_rng(0)
    outlines = []
    for centre, sides in zip(*random_boxes(rng), strict=True):
        count = {"varied": rng.integers(3, 12), "oriented": 4}.get(corners, corners)
        angles = rng.uniform(0, 7) + np.arange(count) * 2 * np.pi / count
        radii = 0.5 if corners == "oriented" else rng.uniform(0.3, 0.5, (count, 1))
        outlines.append(reach * (centre + radii * sides * np.column_stack([np.cos(angles), np.sin(angles)])))
    found = read_rows(tmp_path, [outline.ravel() for outline in outlines], tail)
    assert found == pytest.approx(np.array([[*one.min(0), *one.max(0)] for one in outlines]), abs=1e-5)


def test_keypoints_on_the_corners_of_a_large_box_are_no_outline(tmp_path):
    row = [0.5, 0.5, 0.6, 0.4, 0.22, 0.31, 0.78, 0.33, 0.79, 0.68, 0.21, 0.67]
    assert read_rows(tmp_path, [row])[0] == pytest.approx([0.2, 0.3, 0.8, 0.7])


def test_two_rows_on_one_line_are_no_polygon(tmp_path):
    yolo_folder(tmp_path, {"a": "0 .5 .5 .2 .2 1 .3 .3 .1 .1", "b": "0 .5 .5 .2 .2"})
    with pytest.raises(AnchorkitError, match="has 10 values"):
        read_dataset(tmp_path)


def test_cvat_gives_track_ids_to_some_rows_only(tmp_path):
    dataset = read_dataset(yolo_folder(tmp_path, {"a": "0 .5 .5 .2 .2 12\n1 .3 .3 .2 .2"}, SIZE))
    assert dataset.xyxy.round(3).tolist() == [[40, 40, 60, 60], [20, 20, 40, 40]]


def test_a_row_that_could_be_either_is_asked_about(tmp_path):
    row = [[0.4, 0.4, 0.6, 0.4, 0.5, 0.6]]
    with pytest.raises(AnchorkitError, match=r"(?s)polygons, or boxes with keypoints.*kpt_shape"):
        read_rows(tmp_path, row)
    assert read_rows(tmp_path, row, settings="task: segment")[0] == pytest.approx([0.4, 0.4, 0.6, 0.6])
    assert read_rows(tmp_path, row, settings="kpt_shape: [1, 2]")[0] == pytest.approx([0.1, 0.2, 0.7, 0.6])


def test_a_score_before_the_box_is_not_taken_for_its_centre(tmp_path):
    with pytest.raises(AnchorkitError, match="second is a score"):
        read_rows(tmp_path, [[0.95, 0.5, 0.5, 0.2, 0.2]])


@pytest.mark.parametrize("split", ["train", "val"])
def test_numbering_from_one_cannot_be_skipped(tmp_path, split):
    yolo_folder(tmp_path / "train", {str(n): f"{n} .5 .5 .2 .2" for n in (1, 2, 3)}, names=None)
    yolo_folder(tmp_path / "val", {"a": "1 .5 .5 .2 .2"}, names=None)
    write(tmp_path / "classes.txt", "a\nb\nc")
    with pytest.raises(AnchorkitError, match="seems to start at 1"):
        read_dataset(tmp_path, split, skip_bad=True)


def test_the_limit_on_classes_holds_in_every_format(tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "MAX_CLASSES", 1)
    table = csv_dataset(tmp_path, [(5, 5), (6, 6)])
    sources = [write(table, table.read_text().replace("thing", "other", 1))]
    for number, settings in enumerate(["nc: 99999999", "names: [a, b]"]):
        sources.append(write(yolo_folder(tmp_path / str(number), {"a": ""}) / "data.yaml", settings))
    for source in sources:
        with pytest.raises(AnchorkitError, match="classes are over the limit of 1"):
            read_dataset(source)


@pytest.mark.parametrize(
    "row",
    [
        [0.4, 0.4, 0.6, 0.4, 0.62, 0.55, 0.45, 0.52],  # as points, a convex quadrilateral
        [0.5, 0.5, 0.2, 0.2, 0.63, 0.5],  # a keypoint just outside its box
    ],
)
def test_one_row_of_keypoints_is_no_polygon_by_chance(tmp_path, row):
    with pytest.raises(AnchorkitError, match="kpt_shape"):
        read_rows(tmp_path, [row])


@pytest.mark.parametrize(
    ("rows", "first"),
    [
        ([[0.4, 0.4, 0.6, 0.4, 0.65, 0.5, 0.5, 0.58, 0.38, 0.5]], [0.38, 0.4, 0.65, 0.58]),
        ([[0.4, 0.4, 0.6, 0.4, 0.5, 0.6], [0.1, 0.1, 0.5, 0.1, 0.3, 0.5]], [0.4, 0.4, 0.6, 0.6]),
    ],
)
def test_few_polygons_are_read_when_their_order_or_another_row_shows_it(tmp_path, rows, first):
    assert read_rows(tmp_path, rows)[0] == pytest.approx(first)
