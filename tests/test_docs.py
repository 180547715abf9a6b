"""The manual's examples run, on a small demo and with training cut short."""

import doctest
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

import anchorkit
from anchorkit.export.formats import FORMATS
from anchorkit.models import MODELS
from anchorkit.training.losses import LOSSES
from anchorkit.training.options import RunOptions, TrainOptions
from benchmarks.common import ROOT
from benchmarks.generated import write_crops

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    "page", [page for page in PAGES if "runs/demo" in str(blocks(page))], ids=lambda page: page.name
)
def test_examples(page, cli, demo):
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        for command in re.findall(r"^anchorkit (.*)", code, re.MULTILINE):
            done = cli(*shlex.split(command, comments=True))
            assert done.code == 0, done.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower().replace("?", "")
