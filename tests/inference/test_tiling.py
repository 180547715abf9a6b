import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorkit import AnchorkitError, Detections, Detector, Size, load_model, read_dataset
from anchorkit.geometry import pairwise_iou
from anchorkit.inference.options import Selection
from anchorkit.inference.tiling import Tiling
from anchorkit.media.images import encode_image, fit, read_image
from tests.helpers import write


def white_patches(picture):
    """A perfect detector, but blind in anything larger than a window."""
    stats = cv2.connectedComponentsWithStats((picture[..., 0] == 255).astype(np.uint8))[2][1:]
    stats = stats[: 0 if picture.shape[:2] != (48, 64) else None].astype(float)
    return Detections(
        np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]), np.zeros(len(stats), int), stats[:, 4] / 1e4
    )


@given(st.integers(65, 400), st.integers(20, 300), st.integers(0, 999))
def test_each_object_is_found_once_and_whole(width, height, seed):
    image, rng, boxes = np.zeros((height, width, 3), np.uint8), np.random.default_rng(seed), []
    for _ in range(30):
        low = rng.integers((width - 3, height - 3))
        x0, y0, x1, y1 = *low, *np.minimum(low + rng.integers(3, rng.choice([12, 110]), 2), (width, height))
        if not image[max(0, y0 - 2) : y1 + 2, max(0, x0 - 2) : x1 + 2].any():
            image[y0:y1, x0:x1] = 255
            boxes.append([x0, y0, x1, y1])
    assert sorted(
        Tiling(Size(64, 48), 0.25).detect(image, white_patches, Selection()).xyxy.tolist()
    ) == sorted(boxes)


def test_windows_by_hand():
    assert Tiling(Size(100, 100), 0.25).windows(Size(250, 60)).tolist() == [
        [x, 0, x + 100, 60] for x in (0, 75, 150)
    ]
    with pytest.raises(AnchorkitError, match="larger --tile-size"):
        Tiling(Size(4, 4), 0.25).windows(Size(9000, 9000))


def test_tiles_find_what_shrinking_loses(cli, shapes_model, shapes, tmp_path):
    data, resize = read_dataset(shapes, "val"), load_model(shapes_model).resize
    pictures = [fit(read_image(image.path), resize) for image in data.images]
    sheet = np.vstack([np.hstack(pictures[row::3]) for row in range(3)])
    shifts = np.column_stack(np.divmod(data.image_ids, 3)) * resize.size
    truth = resize.to_input(data.xyxy, Size(*data.sizes[0])) + np.tile(shifts, 2)
    found = cli(
        "detect", shapes_model, write(tmp_path / "a.png", encode_image(sheet, ".png")), "--tile", "--json"
    ).json
    tiled = np.array([one["box"] for one in found["detections"]])
    recalls = [
        (pairwise_iou(truth, xyxy).max(1, initial=0) > 0.5).mean()
        for xyxy in (Detector(shapes_model)(sheet).xyxy, tiled)
    ]
    assert recalls[0] < 0.2 < 0.6 < recalls[1]


def test_tiles_keep_the_large_objects_of_a_real_photo(shared):
    cfg, photo = shared / "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg", shared / "photos/horses.jpg"
    whole, tiled = (Detector(cfg, tile=tile)(photo) for tile in (False, True))
    assert pairwise_iou(whole.xyxy[whole.scores > 0.7], tiled.xyxy).max(axis=1).min() > 0.7
