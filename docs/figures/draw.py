"""Draws the manual's figures with anchorkit's own charts: `python docs/figures/draw.py DATA`.

The figures here are from the boxes of PASCAL VOC 2007 trainval. The pages' pictures need Chromium.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import anchorkit
from anchorkit.anchors.search import DISTANCES
from anchorkit.data.demo import write_demo_dataset
from anchorkit.report.anchors_page import curve_axes, regions_axes, to_scale_axes

HERE = Path(__file__).parent


def charts(data):
    study = anchorkit.study_anchors(data, 5, curve=True)
    figures = {
        "curve": curve_axes(study.curve, 5),
        "to-scale": to_scale_axes({"anchors": study.anchors.shapes}, study.anchors.resize.size),
    }
    for method, distance in DISTANCES.items():
        anchors = anchorkit.design_anchors(data, 5, method=method)
        label = f"mean IoU {anchorkit.score_anchors(data, anchors).mean_iou:.1%}"
        figures[method] = regions_axes(study.population.wh, {label: anchors.shapes}, distance)
    for name, axes in figures.items():
        axes.figure.savefig(HERE / f"{name}.png", dpi=75)


def pages():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        write_demo_dataset(Path(scratch, "data"))
        anchorkit.study_anchors(Path(scratch, "data"), target="yolov2", report=Path(scratch, "anchors.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 980})
        page.goto(Path(scratch, "anchors.html").as_uri())
        page.screenshot(path=HERE / "report.png")
        photo = Path(scratch, "data/images/val/0000.jpg")
        anchorkit.explain(HERE.parent.parent / "tests/shapes_model", photo, Path(scratch, "explain.html"))
        page.goto(Path(scratch, "explain.html").as_uri())
        page.locator(".explained").screenshot(path=HERE / "explain.png")


if __name__ == "__main__":
    charts(anchorkit.read_dataset(sys.argv[1]))
    pages()
