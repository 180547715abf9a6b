import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from anchorkit import AnchorkitError, Detections, Resize
from anchorkit.media.draw import class_colour, draw_detections
from anchorkit.media.headers import read_header
from anchorkit.media.images import fit, read_image
from tests.helpers import picture, write


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_to_size_and_pixels(tmp_path, suffix, orientation):
    plain = picture(tmp_path / f"plain{suffix}", (40, 24))
    path = picture(tmp_path / f"turned{suffix}", (40, 24), orientation=orientation)
    with Image.open(plain) as image:
        stored = Image.fromarray(np.asarray(image))
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    assert read_header(path) == (upright.size, orientation)
    assert np.abs(read_image(path) - np.asarray(upright, int)).max() < 12


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [
        ("L", 90, [90] * 3),
        ("RGBA", (9, 8, 7, 255), [9, 8, 7]),
        ("P", (9, 8, 7), [9, 8, 7]),
        ("I;16", 0x5A5A, [90] * 3),
    ],
)
def test_every_kind_of_image_is_rgb(tmp_path, mode, colour, expected):
    path = tmp_path / "猫 é.PNG"
    Image.new(mode, (3, 2), colour).save(path)
    assert read_image(path).tolist() == [[expected] * 3] * 2


def test_a_truncated_jpeg_is_named_and_trailing_bytes_are_read(tmp_path):
    whole = picture(tmp_path / "a.jpg", (300, 200)).read_bytes()
    assert read_image(write(tmp_path / "long.jpg", whole + b"junk")).shape == (200, 300, 3)
    with pytest.raises(AnchorkitError, match=r"short\.jpg: the image is truncated"):
        read_image(write(tmp_path / "short.jpg", whole[: len(whole) // 2]))


@pytest.mark.parametrize("side", [13_200, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    data = bytearray(picture(tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(AnchorkitError, match="170 megapixels"):
        read_image(write(tmp_path / "a.png", bytes(data)))


def test_letterbox_pads_with_grey():
    fitted = fit(np.full((10, 20, 3), 255, np.uint8), Resize(8, "letterbox"))
    assert fitted[:, 0, 0].tolist() == [128, 128, 255, 255, 255, 255, 128, 128]


def test_boxes_are_drawn_on_a_copy():
    image = np.zeros((100, 100, 3), np.uint8)
    drawn = draw_detections(
        image, Detections(np.array([[20, 40, 60, 90.0]]), np.array([1]), np.array([0.5])), ["a", "é"]
    )
    assert tuple(drawn[70, 20]) == class_colour(1)
    assert not drawn[70, 40].any()
    assert not image.any()


@pytest.mark.parametrize("where", ["xmp", "late exif", "nowhere"])
def test_a_jpegs_header_agrees_with_its_pixels(tmp_path, where):
    exif, path = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112] = 6
    Image.new("RGB", (64, 48)).save(path, xmp=b'<x tiff:Orientation="6"/>' * (where == "xmp"))
    if where == "late exif":
        segment = b"\xff\xe1" + (2 + len(exif.tobytes())).to_bytes(2) + exif.tobytes()
        path.write_bytes(path.read_bytes().replace(b"\xff\xda", segment + b"\xff\xda", 1))
    assert (
        read_header(path).size
        == read_image(path).shape[1::-1]
        == ((48, 64) if where == "late exif" else (64, 48))
    )
