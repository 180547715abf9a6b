import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

import anchorkit
from anchorkit.cli import main
from anchorkit.data.demo import write_demo_dataset
from benchmarks.common import DATA, PEER_PYTHON
from tests.helpers import need, small_detector, write

REFERENCES = Path(__file__).parent / "references"
DARKNET = Path("/usr/lib/darknet")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session", autouse=True)
def _no_published_files(tmp_path_factory):
    """Keep every test, and every process that it starts, from the authors' servers and the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANCHORKIT_OFFLINE", "1")
        patch.setenv("ANCHORKIT_MODELS", str(tmp_path_factory.mktemp("no-models")))
        yield


@pytest.fixture
def published(shared, tmp_path_factory, monkeypatch):
    """A models folder with the real files of yolox-nano, yolo-fastest and yolo-fastest-xl."""
    folder = tmp_path_factory.mktemp("models")
    for pattern in ("yolox-nano/*.onnx", "yolo-fastest-1.1*/*.weights"):
        for path in (shared / "models").glob(pattern):
            (folder / path.name).symlink_to(path)
    monkeypatch.setenv("ANCHORKIT_MODELS", str(folder))
    return folder


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared():
    need(DATA.is_dir(), "../shared/data")
    return DATA


@pytest.fixture
def opencv4(tmp_path):
    need(PEER_PYTHON.exists(), "OpenCV 4: run `make peers`")

    def forward(cfg, weights, images, layers=()):
        np.save(tmp_path / "input.npy", images)
        files = [cfg, weights, tmp_path / "input.npy", tmp_path / "output.npz"]
        subprocess.run([PEER_PYTHON, REFERENCES / "opencv4.py", *files, *layers], check=True)
        with np.load(tmp_path / "output.npz") as outputs:
            return list(outputs.values())

    return forward


@pytest.fixture(scope="session")
def darknet(tmp_path_factory):
    """A function giving the tensor that enters a cfg's last layer or, with truths, that and the head's δ."""
    need((DARKNET / "libdarknet.so").exists() and shutil.which("cc"), "Debian's darknet and a C compiler")
    folder = tmp_path_factory.mktemp("darknet")
    flags = [f"-I{DARKNET}/include", f"-L{DARKNET}", f"-Wl,-rpath,{DARKNET}", "-ldarknet"]
    subprocess.run(["cc", REFERENCES / "darknet_probe.c", "-o", folder / "probe", *flags], check=True)

    def probe(cfg, image, truths=None, seen=0, boxes=False):
        image.astype(np.float32).tofile(folder / "input")
        command = [folder / "probe", cfg, cfg.with_suffix(".weights"), folder / "input", folder / "output"]
        if truths is not None:
            np.asarray(truths, np.float32).tofile(folder / "truth")
            command += [folder / "truth", str(seen)]
        subprocess.run(command, check=True, capture_output=True)
        return np.fromfile(folder / ("output.boxes" if boxes else "output"), np.float32)

    return probe


@pytest.fixture(scope="session")
def browser():
    need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    """Opens a file, and holds it to fetching nothing and raising no error or dialog."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.on("pageerror", events.append)
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))

    def visit(path):
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        events.clear()
        return page

    yield visit
    page.close()
    assert not events


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The demo's dataset, small."""
    folder = tmp_path_factory.mktemp("shapes")
    write_demo_dataset(folder, train=48, val=12)
    return folder


@pytest.fixture(scope="session")
def small_cfg(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("cfg") / "small.cfg", small_detector(width=96, options="scale_x_y=2")
    )


@pytest.fixture(scope="session")
def shapes_model(tmp_path_factory):
    """A folder with the model that `trained` once gave: the same weights on every machine.

    Use it where a test depends on what the model finds. Its AP50 on `shapes` is 0.88.
    """
    return shutil.copytree(Path(__file__).parent / "shapes_model", tmp_path_factory.mktemp("model") / "small")


@pytest.fixture(scope="session")
def trained(shapes, small_cfg, tmp_path_factory):
    """A real run. Its weights differ between processors, so assert only what holds for any fair model."""
    out = tmp_path_factory.mktemp("runs") / "small"
    return anchorkit.train(shapes, out, model=small_cfg, epochs=120, learning_rate=0.01, device="cpu")
