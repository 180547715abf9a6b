"""Each example of docs/devices.md finds what anchorkit does."""

import json
import mimetypes
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from anchorkit import Detector
from anchorkit.media.images import read_image, size_of
from benchmarks.common import ROOT
from tests.export.devices import as_rows, compiled, in_tflite_micro, parsed, printed_boxes
from tests.helpers import need, write

PAGE = (ROOT / "docs/devices.md").read_text()
PRINT = r"""for (int i = 0; i < count; i++)
    printf("%f %f %f %f %f %d\n", (double)boxes[i].x0, (double)boxes[i].y0, (double)boxes[i].x1,
           (double)boxes[i].y1, (double)boxes[i].score, boxes[i].class_id);"""


def example(language, number=0):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[number]


@pytest.fixture
def photo(cli, shapes, shapes_model, tmp_path, monkeypatch):
    """The picture, in a working folder where the page's commands have run."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shapes, "runs/demo/data")
    shutil.copytree(shapes_model, "runs/demo/run")
    for command in example("sh").splitlines():
        assert (done := cli(*shlex.split(command)[1:])).code == 0, done.err
    return read_image(Path(shutil.copy(shapes / "images/val/0000.jpg", "photo.jpg")))


def assert_finds(rows, model, photo, pixels=0.05, score=1e-3):
    expected = as_rows(Detector(model)(photo))
    assert rows.shape == expected.shape != (0, 6)
    assert (np.abs(rows - expected) <= [pixels] * 4 + [score, 0]).all()


@pytest.mark.parametrize(
    ("number", "model", "axes"), [(0, "model.param", (0, 1, 2)), (1, "model.tflite", (2, 0, 1))]
)
def test_python(photo, number, model, axes):
    exec(example("python", number), names := {})
    detector = Detector(model)
    found = detector.select([names["head"].transpose(axes)[None]], size_of(photo), detector.selection)
    assert_finds(as_rows(found), model, photo)


def test_firmware(photo, tmp_path):
    need(shutil.which("cc"), "a C compiler")
    (head,) = in_tflite_micro(tmp_path / "model.tflite", Detector("model.tflite").prepare(photo), 1)
    graph = parsed(tmp_path / "model.tflite").subgraphs[0]
    grid = graph.tensors[graph.outputs[0]].quantization
    main = f"""#include <stdio.h>
        int main(void) {{
            static const int8_t head[] = {{{", ".join(map(str, head.ravel()))}}};
            const int8_t *data[] = {{head}};
            float scales[] = {{{grid.scale[0]}f}};
            int zero_points[] = {{{grid.zeroPoint[0]}}};
            int count = decode(data, scales, zero_points, {photo.shape[1]}, {photo.shape[0]});
            {PRINT}
        }}"""
    # TFLite Micro rounds a little differently from the interpreter for computers.
    assert_finds(printed_boxes(compiled(tmp_path, example("c") + main)), "model.tflite", photo, 4, 0.04)


@pytest.mark.skipif("NCNN_PREFIX" not in os.environ, reason="set NCNN_PREFIX to an installation of NCNN")
def test_ncnn_in_c_plus_plus(photo, tmp_path):
    prefix = Path(os.environ["NCNN_PREFIX"])
    photo.tofile("photo.rgb")
    main = f"""#include <stdio.h>
        int main() {{
            static unsigned char rgb[{photo.size}];
            ncnn::Net net;
            net.opt.use_bf16_storage = false;
            if (net.load_param("model.param") || net.load_model("model.bin")) return 1;
            if (!fread(rgb, sizeof rgb, 1, fopen("photo.rgb", "rb"))) return 1;
            anchorkit_box boxes[50];
            int count = detect(net, rgb, {photo.shape[1]}, {photo.shape[0]}, boxes, 50);
            {PRINT}
        }}"""
    flags = f"-I{prefix}/include/ncnn", f"-L{prefix}/lib", "-lncnn", "-fopenmp"
    subprocess.run(
        ["c++", write(tmp_path / "a.cpp", example("cpp") + main), *flags, "-o", "program"], check=True
    )
    assert_finds(printed_boxes("./program"), "model.param", photo, 0.5, 0.01)


def test_the_browser(photo, browser, tmp_path):
    need((ROOT / ".web/node_modules").is_dir(), "onnxruntime-web: run `make web`")
    (tmp_path / "node_modules").symlink_to(ROOT / ".web/node_modules")
    write(tmp_path / "index.html", example("html"))

    def serve(route):
        file = tmp_path / route.request.url.removeprefix("http://localhost/")
        route.fulfill(path=file, content_type=mimetypes.guess_type(file)[0])

    page = browser.new_page()
    page.route("**/*", serve)
    page.goto("http://localhost/index.html")
    page.set_input_files("input", "photo.jpg")
    page.wait_for_selector("pre:not(:empty)")
    found = json.loads(page.inner_text("pre"))
    page.close()
    rows = np.array([[*one["box"], one["score"], one["classId"]] for one in found])
    assert_finds(
        rows, "runs/demo/run", photo, 1, 0.02
    )  # A canvas resamples a little differently from OpenCV.
