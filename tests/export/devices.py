"""Running exported files in their makers' runtimes, without anchorkit's help."""

import subprocess

import ncnn
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.common import ROOT, TOOLS_PYTHON
from tests.helpers import need, write

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Wdouble-promotion", "-pedantic", "-Werror"]
SANITISERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def raw_outputs(path, images, heads):
    """Real 1×C×H×W outputs, for 1×C×H×W images from 0 to 1."""
    names = [f"head{number}" for number in range(heads)]
    if path.suffix == ".tflite":
        run = Interpreter(str(path)).get_signature_runner()
        step, zero = run.get_input_details()["images"]["quantization"]
        pixels = images.transpose(0, 2, 3, 1)
        outputs = run(images=(pixels / step + zero).round().astype(np.int8) if step else pixels)
        grids = [run.get_output_details()[name]["quantization"] for name in names]
        real = [
            (outputs[name] - float(zero)) * (step or 1)
            for name, (step, zero) in zip(names, grids, strict=True)
        ]
        return [one.transpose(0, 3, 1, 2) for one in real]
    net = ncnn.Net()
    net.opt.use_bf16_storage = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    assert (net.load_param(str(path)), net.load_model(str(path.with_suffix(".bin")))) == (0, 0)
    with net.create_extractor() as extractor:
        extractor.input("images", ncnn.Mat(planes := np.ascontiguousarray(images[0])).clone())
        del planes
        return [np.array(extractor.extract(name)[1])[None] for name in names]


def in_tflite_micro(path, pixels, heads):
    """The INT8 outputs for 1×H×W×C pixels from 0 to 255."""
    need(TOOLS_PYTHON.exists(), "TFLite Micro: run `make tools`")
    np.save(given := path.with_suffix(".npy"), (pixels.astype(int) - 128).astype(np.int8))
    script = ROOT / "tests/references/tflite_micro_run.py"
    subprocess.run([TOOLS_PYTHON, script, path, given, path.with_suffix(".npz"), str(heads)], check=True)
    with np.load(path.with_suffix(".npz")) as outputs:
        return list(outputs.values())


def parsed(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def operators(path):
    names = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    return {names[code.builtinCode] for code in parsed(path).operatorCodes}


def compiled(folder, source):
    """A C99 program, built with warnings as errors, with sanitisers, and without the maths library."""
    program = folder / "program"
    subprocess.run(
        ["cc", "-std=c99", *STRICT, *SANITISERS, write(folder / "main.c", source), "-o", program], check=True
    )
    return program


def printed_boxes(*command):
    """N×6 corners, scores and classes, from a program that prints a box a line."""
    return np.array(subprocess.check_output(list(map(str, command))).split(), float).reshape(-1, 6)


def as_rows(found):
    return np.column_stack([found.xyxy, found.scores, found.class_ids])
