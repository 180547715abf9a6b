"""The NCNN and LiteRT exports: their accuracy and cost, and NCNN's speed beside the file that pnnx makes."""

import argparse
import tempfile
from pathlib import Path

import ncnn
import numpy as np

import anchorkit
from benchmarks.common import ANCHORKIT, CORES, DATA, TOOLS_PYTHON, processor, run
from benchmarks.racing import race, timed
from tests.helpers import random_model

FILES = {
    "NCNN float32": (".param", {}),
    "NCNN float16": (".param", {"half": True}),
    "LiteRT float32": (".tflite", {}),
    "LiteRT float16": (".tflite", {"half": True}),
    "LiteRT INT8": (".tflite", {"int8": True, "budget": 1}),
}


def accuracy(model, data, scratch):
    print(f"\n{model} on {data.name}: AP {anchorkit.evaluate(model, data).map:.4f} before export")
    for title, (suffix, options) in FILES.items():
        calibration = {"calibrate": data} if "int8" in options else {}
        exported = anchorkit.export_model(
            model, scratch / f"a{suffix}", overwrite=True, **options, **calibration
        )
        scores = anchorkit.evaluate(exported, data)
        sizes = f"{exported.file_bytes:10,} bytes, {exported.activation_bytes:10,} of activations"
        speed = f"; {exported.int8.speed_up:.2f} times as fast" if exported.int8 else ""
        print(f"  {title:15} AP50 {scores.map50:.4f}  AP {scores.map:.4f} {sizes}{speed}", flush=True)


def in_ncnn(param, image):
    net = ncnn.Net()
    net.opt.num_threads = CORES
    net.opt.use_bf16_storage = False
    if net.load_param(str(param)):
        return None
    net.load_model(str(param.with_suffix(".bin")))

    def outputs():
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], ncnn.Mat(image).clone())
            return [np.array(extractor.extract(name)[1]) for name in sorted(net.output_names())]

    return outputs


def beside_pnnx(model, title, scratch):
    """Time the network alone, and the whole export command. pnnx's executable needs `make tools`."""
    seconds = [
        run(*ANCHORKIT, "export", model, "--out", scratch / f"ours{suffix}", "--overwrite").seconds
        for suffix in (".param", ".tflite")
    ]
    onnx = anchorkit.export_onnx(model, scratch / "theirs.onnx", raw=True, batch=1, overwrite=True)
    (pnnx,) = TOOLS_PYTHON.parent.parent.glob("lib/*/site-packages/pnnx/pnnx")
    run(pnnx, onnx, "fp16=0", quiet=True)
    image = np.random.default_rng(0).random(
        anchorkit.inspect_model(model).network.layers[0].input_shape, np.float32
    )
    sides = {
        "pnnx": in_ncnn(scratch / "theirs.ncnn.param", image),
        "anchorkit": in_ncnn(scratch / "ours.param", image),
    }
    heading = f"{title}; export takes {seconds[0]:.1f} s to NCNN, and {seconds[1]:.1f} s to LiteRT"
    if sides["pnnx"] is None:
        print(f"\n{heading}. NCNN cannot load pnnx's file.")
        return
    for theirs, ours in zip(*(side() for side in sides.values()), strict=True):
        assert np.abs(ours - theirs).max() < 1e-3 * np.abs(theirs).max()
    race(heading, {name: timed(side) for name, side in sides.items()}, 9, 15)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--accuracy", nargs=2, type=Path, metavar=("RUN", "DATA"), help="score this run instead"
    )
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if arguments.accuracy:
            return accuracy(*arguments.accuracy, scratch)
        for name in ("yolo-fastest", "yolox-nano"):
            beside_pnnx(name, name, scratch)
        for name in ("yolov4-tiny", "yolov2-voc"):
            anchorkit.save_model(
                random_model((DATA / f"cfg/{name}.cfg").read_text()), scratch / f"{name}.cfg"
            )
            beside_pnnx(scratch / f"{name}.cfg", f"{name}, with random weights", scratch)


if __name__ == "__main__":
    main()
