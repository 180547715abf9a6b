"""The manual's examples run, on a small demo and with training cut short."""

import re
import shlex
import shutil
from importlib import import_module

import pytest

from benchmarks.common import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "runs/demo" in str(blocks(page))], ids=lambda page: page.name
)
def test_examples(page, cli, shapes, shapes_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shapes, "runs/demo/data")
    shutil.copytree(shapes_model, "runs/demo/run")
    workflow = import_module("anchorkit.workflows.train")
    train, brief = workflow.train, {"time": None, "epochs": 1, "size": 64}

    def briefly(*arguments, **options):
        return train(*arguments, **{**options, **brief, "pretrained": bool(options.get("freeze"))})

    monkeypatch.setattr(workflow, "train", briefly)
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
