import io
import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from anchorkit import AnchorkitError, Detector
from anchorkit.media.headers import read_header
from anchorkit.media.images import encode_image, from_pillow, read_image
from tests.helpers import picture, random_model, small_detector, write
from tests.media.samples import saved_cfg

RAMP = np.arange(256).reshape(8, 32)


def saved(path, values):
    # Without this, OpenCV would store float colour in a lossy encoding.
    assert cv2.imwrite(str(path), values, [cv2.IMWRITE_TIFF_COMPRESSION, 1] if path.suffix == ".tif" else [])
    return path


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        *(("uint16", 0, 2**bits - 1) for bits in (8, 10, 12, 14, 16)),
        ("uint16", 7000, 8500),
        ("uint16", 29000, 31000),
        ("int16", -1024, 3000),
        ("int32", 0, 4095),
        ("int32", -(2**31), 2**31 - 1),
        ("float32", 0, 1),
        ("float32", 0, 255),
        ("float32", 18.5, 37),
        ("float32", -1, 1),
        ("float64", 0, 1e6),
    ],
)
def test_deep_images_run_from_black_to_white(tmp_path, dtype, black, white, channels):
    values = np.dstack([(black + RAMP / 255 * (white - black)).astype(dtype)] * channels)
    path = saved(tmp_path / "a.tif", values)
    assert read_header(path).size == (32, 8)
    assert np.abs(read_image(path) - RAMP[..., None]).max() <= 1


@pytest.mark.parametrize("suffix", [".png", ".ppm", ".tif"])
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_colour_keeps_its_top_bits_from_a_path_and_from_pillow(tmp_path, suffix, bits):
    values = np.random.default_rng(0).integers(0, 2**bits * 0.8, (8, 8, 3), np.uint16)
    path = saved(tmp_path / f"a{suffix}", values[..., ::-1])
    with Image.open(path) as image:
        assert read_image(path).tolist() == from_pillow(image).tolist() == (values >> (bits - 8)).tolist()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("dtype", "scale"), [("uint16", 16), ("uint16", 256), ("float16", 1 / 255)])
def test_a_deep_tiff_in_any_layout_looks_like_its_8_bit_twin(tmp_path, dtype, scale, orientation):
    def read(values, **layout):
        tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(274, "H", 1, orientation)], **layout)
        return read_image(tmp_path / "a.tif").tolist()

    plain = np.random.default_rng(0).integers(0, 256, (6, 9, 4), np.uint8)
    plain[..., 3] = 255
    deep = (plain.astype(float) * scale).astype(dtype)
    colour = read(plain[..., :3], photometric="rgb")
    assert read(deep, photometric="rgb") == colour
    assert read(deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate") == colour
    assert read(deep[..., 0], photometric="miniswhite") == read(255 - plain[..., 0])


def test_a_dark_8_bit_image_saved_in_16_bits_stays_dark(tmp_path):
    path = saved(tmp_path / "a.png", (RAMP // 16 * 257).astype(np.uint16))
    assert np.array_equal(read_image(path)[..., 0], RAMP // 16)


def test_missing_values_do_not_set_the_scale(tmp_path):
    values = np.array([[np.nan, -3.4e38, np.inf, 0, 0.2, 1]], np.float32)
    assert read_image(saved(tmp_path / "a.tif", values))[0, :, 0].tolist() == [0, 0, 255, 0, 51, 255]
    assert not read_image(saved(tmp_path / "b.tif", values * np.nan)).any()


def test_stuck_pixels_do_not_set_the_scale(tmp_path):
    values = np.tile(7000 + 4 * RAMP, (16, 1)).astype(np.uint16)
    values[0, :2] = 0, 65535
    assert np.array_equal(read_image(saved(tmp_path / "a.png", values))[-8:, :, 0], RAMP)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_pillow_image_is_turned_once(tmp_path, suffix, orientation):
    path = picture(tmp_path / f"a{suffix}", (40, 24), orientation=orientation)
    expected = read_image(path)
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        assert np.array_equal(from_pillow(image), expected)
        image.load()
        for version in (image, image.convert("RGBA"), ImageOps.exif_transpose(image)):
            assert np.array_equal(from_pillow(version), expected)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I", "I;16", "F"])
def test_the_detector_takes_every_pillow_mode_as_it_takes_the_file(tmp_path, mode):
    with Image.open(picture(tmp_path / "a.png")) as source:
        image = source.convert("I").convert(mode) if mode == "I;16" else source.convert(mode)
    path = tmp_path / ("b.png" if mode in ("LA", "RGBA") else "b.tif")
    image.save(path)
    detector = Detector(random_model(small_detector()), threshold=0.01)
    expected = detector(path).scores
    assert len(expected)
    for found in (detector(image, bgr=True), *detector.batch([image], bgr=True)):
        assert found.scores == pytest.approx(expected)


@pytest.mark.parametrize(("suffix", "limit"), [(".webp", 16_383), (".JPG", 65_500), (".png", 1_000_000)])
def test_a_picture_too_wide_for_its_format_is_refused(suffix, limit):
    assert encode_image(np.zeros((1, limit, 3), np.uint8), suffix)
    with pytest.raises(AnchorkitError, match=f"at most {limit:,} pixels a side"):
        encode_image(np.zeros((1, limit + 1, 3), np.uint8), suffix)


def test_a_folders_avif_is_read_and_its_other_pictures_are_counted(cli, tmp_path):
    model = saved_cfg(tmp_path, random_model(small_detector()))
    picture(tmp_path / "photos/a.avif")
    for name in ("b.HEIC", "deeper/c.cr2", "notes.txt"):
        write(tmp_path / "photos" / name, "x")
    done = cli("detect", model, tmp_path / "photos", "--out", tmp_path / "found.json")
    (row,) = json.loads((tmp_path / "found.json").read_text())
    assert (done.code, row["source"], row["width"]) == (2, str(tmp_path / "photos/a.avif"), 100)
    assert "2 pictures cannot be read (.cr2, .heic)" in done.err


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "white", "odd"),
    [
        ("uint16", 4095, 65535),
        ("uint16", 4095, 40000),
        ("uint16", 1023, 4095),
        ("int16", 4095, -32768),
        ("float32", 1, 50),
        ("float32", 1, -9999),
    ],
)
def test_one_odd_pixel_leaves_the_rest_as_they_were(tmp_path, dtype, white, odd, channels):
    values = np.dstack([np.tile(RAMP / 255 * white, (16, 1)).astype(dtype)] * channels)
    values[3, 3] = odd
    assert np.abs(read_image(saved(tmp_path / "a.tif", values))[-8:] - RAMP[..., None]).max() <= 1


def test_a_small_hot_object_sets_the_scale(tmp_path):
    values = np.random.default_rng(0).integers(7000, 7010, (200, 200), np.uint16)
    values[50:54, 50:54] = 8000
    image = read_image(saved(tmp_path / "a.png", values))
    assert (image[51, 51, 0], image[100:].max()) == (255, 2)
