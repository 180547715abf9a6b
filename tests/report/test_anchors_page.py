import shutil

from anchorkit import study_anchors
from tests.helpers import csv_dataset, write

NAMES = ["</script><script>alert(1)</script>", "=1+1", "$x_{$ 猫"]


def test_the_page_shows_everything_and_steps_through_the_clustering(open_page, shapes, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    (data / "data.yaml").unlink()
    write(data / "classes.txt", "\n".join(NAMES))
    study = study_anchors(data, target="yolov3-tiny", report=tmp_path / "anchors.html")
    page = open_page(tmp_path / "anchors.html")

    assert page.inner_text("pre") == study.paste
    assert page.inner_text(".callout") == study.verdict
    assert sorted(page.locator("#classes td:first-child").all_inner_texts()) == sorted(NAMES)
    assert page.locator("figure > svg").count() == 4
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 12

    def centres():
        return page.locator("#stage .centre").evaluate_all("all => all.map(one => one.getAttribute('cx'))")

    start = centres()
    assert page.inner_text("#caption").startswith("Start")
    page.click("#play")
    page.wait_for_function("document.getElementById('caption').textContent.startsWith('Round')")
    page.press("#step", "End")
    assert page.inner_text("#caption") == f"The new anchors. Mean IoU {study.score.mean_iou:.2%}."
    assert len(start) == len(centres()) == 6
    assert start != centres()
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_one_box_and_no_images_is_enough(open_page, tmp_path):
    study_anchors(csv_dataset(tmp_path, [[64, 96]]), 1, report=tmp_path / "anchors.html")
    assert "boxes.csv:2" in open_page(tmp_path / "anchors.html").inner_text("#worst")
