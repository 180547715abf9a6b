"""The ways to run a model here, and the short trial that finds the fastest."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from anchorkit.backends.onnx_edits import set_batch, take_pixels
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.onnx_runtime import OnnxRunner
from anchorkit.backends.openvino_runtime import OpenVinoRunner
from anchorkit.backends.runtimes import (
    Runner,
    candidates,
    needs_pytorch,
    open_in_pytorch,
    pick_for_device_file,
)
from anchorkit.backends.streamline import streamlined
from anchorkit.backends.winograd import tile_sides, winograd_graph
from anchorkit.errors import AnchorkitError, choose
from anchorkit.geometry import Pixels
from anchorkit.models.device_file import DeviceFile
from anchorkit.models.onnx_file import Export
from anchorkit.network import Model

type Loaded = Model | Export | DeviceFile

_IMAGES_FOR_WINOGRAD = 100  # Fewer do not repay the transforms of its kernels, and its trial.
_TRIAL_SECONDS = 0.1


class Engine(NamedTuple):
    """`open(threads, streams)` gives a runner for `streams` callers at once, who share the threads."""

    runtime: str
    open: Callable[[int, int], Runner]
    winograd: bool = False


def precision_of(model: Loaded, asked: str) -> str:
    """Return the precision that the model will run in. An export's own holds unless that is float32."""
    own = model.precision if isinstance(model, Export | DeviceFile) else "float32"
    if choose(asked, ("float32", "bfloat16"), "precision") == "float32":
        return own
    if own != "float32" or isinstance(model, DeviceFile):
        raise AnchorkitError(f"this export runs only in {own}", "Leave out --precision, or give its run.")
    return "bfloat16"


def engines(
    model: Loaded,
    file: Path | None,
    runtime: str,
    precision: str,
    pixels: type[np.generic],
    images: int | None,
) -> Iterator[Engine]:
    """Yield each engine that is worth a trial. Each takes one image, whose values have the type `pixels`."""
    if isinstance(model, DeviceFile):
        yield Engine(pick_for_device_file(runtime, model.runtime), model.open_runner)
        return

    def serialised(proto: ModelProto, name: str) -> bytes:
        take_pixels(proto, pixels, planar=name != "openvino")
        set_batch(proto, 1)
        return proto.SerializeToString()

    names = candidates(runtime, model.network, precision, images)
    lean = model if isinstance(model, Export) else streamlined(model)
    for name in names:
        if needs_pytorch(name):
            yield Engine(name, partial(open_in_pytorch, model if isinstance(model, Model) else file))
            continue
        graph = serialised(copy.deepcopy(lean.proto) if isinstance(lean, Export) else raw_graph(lean), name)
        if name == "openvino":
            yield Engine(name, partial(OpenVinoRunner, graph, file=file, bfloat16=precision == "bfloat16"))
        else:
            yield Engine(
                name, partial(_in_onnxruntime, partial(OnnxRunner, graph, file=file, cuda=name == "cuda"))
            )
    repaid = (
        runtime.lower() == "auto" and "onnxruntime" in names and (images or math.inf) > _IMAGES_FOR_WINOGRAD
    )
    if repaid and isinstance(lean, Model) and (sides := tile_sides(lean.network)):
        proto, kernels = winograd_graph(lean, sides)
        opener = partial(OnnxRunner, serialised(proto, "onnxruntime"), fixed=kernels)
        yield Engine("onnxruntime", partial(_in_onnxruntime, opener), winograd=True)


def _in_onnxruntime(opener: Callable[[int], Runner], threads: int, streams: int) -> Runner:
    return opener(threads // streams)


def fastest(options: Iterable[Engine], threads: int, streams: int, image: Pixels) -> tuple[Engine, Runner]:
    """Open the engines, and return the one that runs a prepared image fastest, with its runner."""
    opened: list[tuple[Engine, Runner]] = []
    try:
        for one in options:
            opened.append((one, one.open(threads, 1 if one.runtime == "cuda" else streams)))
    except (AnchorkitError, MemoryError):
        if not opened:  # The later engines could only have been faster.
            raise
    if len(opened) == 1:
        return opened[0]
    with ThreadPoolExecutor(streams) as pool:
        return min(opened, key=lambda one: _least_seconds(lambda: list(pool.map(one[1], [image] * streams))))


def _least_seconds(job: Callable[[], object]) -> float:
    """The least of several times is the one that other work on the machine has disturbed least."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < _TRIAL_SECONDS:
        started = perf_counter()
        job()
        times.append(perf_counter() - started)
    return min(times)
