"""The manual's examples run, on a small demo and with training cut short."""

import doctest
import io
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest

import anchorkit
from anchorkit.export.formats import FORMATS
from anchorkit.models import MODELS
from anchorkit.training.losses import LOSSES
from anchorkit.training.options import RunOptions, TrainOptions
from benchmarks.common import ROOT
from benchmarks.generated import write_crops

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
APART = ("recipes.md", "devices.md")  # These have tests of their own.
RECIPES = ROOT / "docs/recipes.md"


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def demo(shapes, shapes_model, tmp_path, monkeypatch):
    """A working folder with the demo's data and run. Training is cut short, and the tables are restored."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shapes, "runs/demo/data")
    shutil.copytree(shapes_model, "runs/demo/run")
    parse = RunOptions.parse.__func__

    def briefly(cls, **options):
        brief = {"time": None, "epochs": 1, "size": 64}
        if cls is TrainOptions:
            brief["pretrained"] = bool(options.get("freeze"))
            brief["size"] = options.get("size") if "anchors" in options else 64
        return parse(cls, **options | brief)

    monkeypatch.setattr(RunOptions, "parse", classmethod(briefly))
    with patch.dict(MODELS), patch.dict(LOSSES), patch.dict(FORMATS):
        yield


@pytest.mark.parametrize("name", [name for name in dir(anchorkit) if name != "__version__"])
def test_examples_in_docstrings(name, demo):
    if name == "pretrain":
        write_crops(anchorkit.read_dataset("runs/demo/data").sample(8), Path("crops"))
    runner, failures = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for example in doctest.DocTestFinder().find(getattr(anchorkit, name), globs={"anchorkit": anchorkit}):
        runner.run(example, out=failures.append)
    assert not failures, "".join(failures)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "runs/demo" in str(blocks(page)) and page.name not in APART],
    ids=lambda page: page.name,
)
def test_examples(page, cli, demo):
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        for command in re.findall(r"^anchorkit (.*)", code, re.MULTILINE):
            done = cli(*shlex.split(command, comments=True))
            assert done.code == 0, done.err


def run_recipe(number):
    exec(blocks(RECIPES)[number][1], names := {"__name__": "recipe"})
    return names


def test_the_recipe_counts_a_shape_that_crosses_to_the_right(demo, capsys):
    data = anchorkit.read_dataset("runs/demo/data", "val")
    alone = next(index for index, rows in enumerate(data.rows_by_image()) if len(rows) == 1)
    scene = cv2.imread(str(data.images[alone].path))
    height, width = scene.shape[:2]
    centre = data.boxes(alone).xyxy[0, ::2].mean()
    writer = cv2.VideoWriter("belt.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, (width, height))
    for x in np.linspace(0.2 * width, 0.8 * width, 60):
        shift = np.array([[1, 0, x - centre], [0, 1, 0]])
        writer.write(cv2.warpAffine(scene, shift, (width, height), borderMode=cv2.BORDER_REPLICATE))
    writer.release()
    run_recipe(0)
    assert capsys.readouterr().out == "1 to the right, and 0 to the left\n"


def test_the_recipe_for_an_endpoint(demo):
    client = run_recipe(1)["app"].test_client()
    photo = Path("runs/demo/data/images/val/0000.jpg")

    def post(content):
        return client.post("/detect", data={"image": (io.BytesIO(content), "photo.jpg")})

    assert post(photo.read_bytes()).json == anchorkit.Detector("runs/demo/run")(photo).to_dicts() != []
    assert post(b"no picture").status_code == 400


def test_the_recipe_for_a_table(demo):
    assert set(run_recipe(2)["table"].name) == {"disc", "pillar", "wedge"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower().replace("?", "").replace(
                "-", " "
            )
