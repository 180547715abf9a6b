import shutil

import anchorkit
from tests.helpers import write

NAMES = ["<script>alert(1)</script>", "=1+1", "$x_{$ 猫"]


def test_the_page_shows_everything_and_keeps_names_as_text(open_page, shapes, small_cfg, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    (data / "data.yaml").unlink()
    write(data / "classes.txt", "\n".join(NAMES))
    page = open_page(
        anchorkit.train(data, tmp_path / "<i>run", model=small_cfg, epochs=2).folder / "report.html"
    )

    assert page.inner_text("h1") == "Training run: <i>run"
    assert page.locator("h2").all_inner_texts() == [
        "Box shapes and anchors",
        "Loss and mAP",
        "AP by class",
        "Sample detections",
    ]
    assert page.locator("h2 + table td:first-child").all_inner_texts() == NAMES
    assert (page.locator("svg").count(), page.locator("script").count()) == (3, 0)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [320] * 6
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
