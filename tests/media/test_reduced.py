import io

import numpy as np
import pytest
from PIL import Image

import anchorkit
from anchorkit import AnchorkitError, Detector
from anchorkit.media.images import decode_image, size_of
from anchorkit.media.reduced import decode_reduced
from anchorkit.training.data.batches import read_sample
from tests.helpers import write


def encoded(picture, orientation=1, kind="JPEG"):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    picture.save(file, kind, exif=exif, quality=95)
    return file.getvalue()


def marked(size):
    """A black picture with a red top left quarter."""
    picture = Image.new("RGB", size)
    picture.paste((255, 0, 0), (0, 0, size[0] // 2, size[1] // 2))
    return picture


@pytest.mark.parametrize(
    ("size", "kind", "least_side", "decoded"),
    [
        ((2400, 1600), "JPEG", 200, (300, 200)),
        ((2400, 1600), "JPEG", 201, (600, 400)),
        ((2400, 1600), "JPEG", 416, (1200, 800)),
        ((2400, 1600), "JPEG", 801, (2400, 1600)),
        ((2400, 1600), "JPEG", None, (2400, 1600)),
        ((2400, 1600), "PNG", 200, (2400, 1600)),
        ((1600, 1200), "JPEG", 100, (1600, 1200)),
    ],
)
def test_how_much_is_decoded(size, kind, least_side, decoded):
    pixels, source = decode_reduced(encoded(marked(size), kind=kind), least_side)
    assert (size_of(pixels), source) == (decoded, size)


@pytest.mark.parametrize("size", [(2403, 1001), (1601, 1602), (1600, 1600)])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_reduced_image_is_upright(size, orientation):
    content = encoded(marked(size), orientation)
    whole, (pixels, source) = decode_image(content), decode_reduced(content, 100)
    corners = np.ix_([0, -1], [0, -1])
    assert source == size_of(whole)
    assert pixels[corners] / 255 == pytest.approx(whole[corners] / 255, abs=0.02)


def test_a_large_jpeg_that_is_cut_short_is_refused():
    content = encoded(marked((2400, 1600)))
    with pytest.raises(AnchorkitError):
        decode_reduced(content[: len(content) // 2], 100)


def test_boxes_and_drawings_stay_in_source_pixels(shapes, shapes_model, tmp_path, cli):
    small = min(shapes.glob("images/val/*"))
    with Image.open(small) as picture:
        large = write(tmp_path / "a.jpg", encoded(picture.resize((8 * picture.width, 8 * picture.height), 0)))
        width, height = 8 * picture.width, 8 * picture.height
    detector = Detector(shapes_model, threshold=0.5)
    assert detector.read(large).pixels.shape[1] < width
    found, expected = detector(large), detector(small)
    assert len(expected)
    assert np.sort(found.xyxy / 8, 0) == pytest.approx(np.sort(expected.xyxy, 0), abs=1.5)
    assert np.shape(found.draw())[:2] == np.shape(detector(large.read_bytes()).draw())[:2] == (height, width)
    printed = cli("detect", shapes_model, large, "--json", "--out", tmp_path / "drawn.png").json
    assert (printed["width"], printed["height"]) == (width, height)
    assert size_of(decode_image((tmp_path / "drawn.png").read_bytes())) == (width, height)


@pytest.mark.parametrize("options", [{"tile": True}, {"resample": "darknet"}])
def test_tiles_and_darknets_resampling_get_every_pixel(shapes_model, options):
    image = Detector(shapes_model, **options).read(encoded(marked((2400, 1600))))
    assert size_of(image.pixels) == (2400, 1600)


def test_training_boxes_follow_the_reduction(tmp_path):
    write(tmp_path / "a.jpg", encoded(marked((2400, 1600))))
    write(tmp_path / "a.txt", "0 0.25 0.25 0.5 0.5")
    pixels, xyxy, _ = read_sample(anchorkit.read_dataset(tmp_path), 400, 0)
    assert (size_of(pixels), xyxy.tolist()) == ((600, 400), [[0, 0, 300, 200]])
