import numpy as np
import pytest

from anchorkit import Detections
from anchorkit.media import lettering
from anchorkit.media.draw import draw_detections


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(lettering, "_system_fonts", list)
    for cached in (lettering.legible, lettering.text_mask, lettering._font_for):
        cached.cache_clear()


def drawn(boxes, names):
    found = Detections(np.array(boxes, float), np.arange(len(boxes)), np.full(len(boxes), 0.5))
    return draw_detections(np.full((640, 640, 3), 255, np.uint8), found, names)


@pytest.mark.usefixtures("no_system_fonts")
@pytest.mark.parametrize(
    "names",
    [
        ("安全帽", "反光衣"),
        ("鳥", "馬"),
        ("いぬ", "ネコ"),
        ("안전모", "고양이"),
        ("кот", "пёс"),
        ("é猫", "é狗"),
    ],
)
def test_names_are_drawn_in_their_own_script(names):
    assert tuple(lettering.legible(name, 0) for name in names) == names
    assert not np.array_equal(*(drawn([[100, 100, 300, 300]], [name]) for name in names))


@pytest.mark.usefixtures("no_system_fonts")
def test_a_name_without_a_font_is_spelt_out_and_numbered():
    assert lettering.legible("ಬೆಕ್ಕು", 3) == "bekku #3"
    assert lettering.legible("\U0010fff0", 4) == " #4"


@pytest.mark.parametrize("top", [0, 200, 635])
def test_labels_at_one_corner_are_all_whole(top):
    def ink(image):
        return int((image.max(axis=2) < 128).sum())

    box, names = [100, top, 300, 640], ["helmet", "person", "vest"]
    together = drawn([box, np.add(box, 1), np.add(box, 2)], names)
    assert ink(together) == sum(ink(drawn([box], [name])) for name in names) > 0
