"""The runtimes that can run a detector, which of them work here, and the rule that chooses among them."""

import io
import platform
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_runtime import CUDA, OnnxRunner, import_onnxruntime
from anchorkit.backends.openvino_runtime import has_bfloat16
from anchorkit.errors import AnchorkitError, choose, notices
from anchorkit.geometry import Floats
from anchorkit.network import Model, Network
from anchorkit.network.weights import random_weights

RUNTIMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "cuda": "CUDA"}
# These run only the files of their own formats.
DEVICE_RUNTIMES = {"ncnn": "NCNN", "litert": "LiteRT"}
TITLES = RUNTIMES | DEVICE_RUNTIMES
# OpenVINO takes most of a second to start, which a few hundred images repay.
FEW_IMAGES = 500
MANY_IMAGES = 10**6  # This stands for a long job of unknown length, such as a video file.
CUDA_REMEDY = (
    "Check the NVIDIA driver. Run `pip uninstall onnxruntime onnxruntime-gpu`, "
    'then `pip install "onnxruntime-gpu[cuda,cudnn]"`.'
)
_ONE_CONVOLUTION = "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=4\nsize=3\n"

# From one image, as 1×H×W×C values from 0 to 255, to the graph's outputs.
Runner = Callable[[Any], Sequence[Floats]]


def available() -> list[str]:
    """Return the names of the runtimes that this machine has."""
    present = {
        "onnxruntime": True,
        "openvino": _has_openvino(),
        "cuda": built_for_cuda() or _torch_has_cuda(),
    }
    return [name for name in RUNTIMES if present[name]]


def candidates(asked: str, network: Network, precision: str, images: int | None) -> list[str]:
    """Return the runtimes worth timing for `images` images, if that is known, as docs/detection.md says."""
    name = choose(asked, ("auto", *TITLES), "runtime")
    if name in DEVICE_RUNTIMES:
        remedy = f"Write one with `anchorkit export --format {name}`, and give that as the model."
        raise AnchorkitError(f"{TITLES[name]} runs only its own files", remedy)
    if precision == "bfloat16":
        if name not in ("auto", "openvino"):
            raise AnchorkitError("only OpenVINO runs in bfloat16", "Leave out --runtime or --precision.")
        name = "openvino"
    if name == "openvino" and not _has_openvino():
        raise AnchorkitError("OpenVINO is not installed", "Install anchorkit with its openvino extra.")
    if precision == "bfloat16" and not has_bfloat16():
        raise AnchorkitError("this processor has no bfloat16", "Leave out --precision, or export in INT8.")
    if name == "cuda":
        _require_cuda()
    if name != "auto":
        return [name]
    if precision != "int8" and which("nvidia-smi") and (built_for_cuda() or gpu_package_installed()):
        if not (problem := cuda_problem()):
            return ["cuda"]
        notices.warning(f"Running on the CPU, because CUDA cannot start: {problem}.\n{CUDA_REMEDY}")
    if _has_openvino() and platform.machine().lower() in ("x86_64", "amd64"):
        if precision == "int8":
            return ["openvino"]
        depthwise = any(layer.groups > 1 for layer in network.convolutions)
        if depthwise and (images is None or images > FEW_IMAGES):
            return ["onnxruntime", "openvino"]
    return ["onnxruntime"]


def pick_for_device_file(asked: str, own: str) -> str:
    """Return `own`, the one runtime that runs an NCNN or LiteRT file, unless another is asked for."""
    if choose(asked, ("auto", *TITLES), "runtime") not in ("auto", own):
        raise AnchorkitError(f"only {TITLES[own]} runs this file", "Leave out --runtime.")
    return own


def needs_pytorch(name: str) -> bool:
    """Return whether this runtime is CUDA, and ONNX Runtime is not built for that."""
    return name == "cuda" and not built_for_cuda()


def open_in_pytorch(source: Model | Path | None, _threads: int, _streams: int) -> Runner:
    """Open a runner on CUDA without ONNX Runtime. Any `source` but a model stands for an export."""
    if not isinstance(source, Model):
        remedy = "Give the run folder or cfg."
        raise AnchorkitError("an export needs onnxruntime-gpu to run on CUDA", remedy, source)
    from anchorkit.backends.pytorch import float32_runner

    return float32_runner(source, "cuda")


def _has_openvino() -> bool:
    return find_spec("openvino") is not None


def _require_cuda() -> None:
    """CUDA runs through ONNX Runtime if that is built for it, and otherwise through PyTorch."""
    if not built_for_cuda():
        if _torch_has_cuda():
            return
        if not gpu_package_installed():
            raise AnchorkitError(
                "no CUDA runtime is found", "It needs a GPU, and onnxruntime-gpu or PyTorch for CUDA."
            )
    if problem := cuda_problem():
        raise AnchorkitError(f"CUDA cannot start: {problem}", f"{CUDA_REMEDY} Or leave out --runtime.")


def _torch_has_cuda() -> bool:
    if not find_spec("torch"):
        return False
    from anchorkit.backends.pytorch import has_cuda

    return has_cuda()


def built_for_cuda() -> bool:
    """Return whether the build has a CUDA provider. It may still lack the libraries or a GPU."""
    return CUDA in import_onnxruntime().get_available_providers()


def gpu_package_installed() -> bool:
    """Return whether pip lists `onnxruntime-gpu`, even if `onnxruntime` has since replaced its files."""
    from importlib.metadata import distributions

    return any(True for _ in distributions(name="onnxruntime-gpu"))


@cache
def cuda_problem() -> str | None:
    """Load CUDA's libraries, and return why they do not work, or None if they do.

    The trial runs a convolution, because cuDNN loads most of itself only when it is first used.
    """
    if not built_for_cuda():
        return "the onnxruntime package has overwritten onnxruntime-gpu"
    onnxruntime = import_onnxruntime()
    printed = io.StringIO()
    if hasattr(onnxruntime, "preload_dlls"):  # it is new in version 1.21
        with redirect_stdout(printed):  # it prints its failures, which would spoil --json
            onnxruntime.preload_dlls()
    network = Network.from_cfg(_ONE_CONVOLUTION)
    model = Model(network, random_weights(network, np.random.default_rng(0)), ())
    try:
        OnnxRunner(raw_graph(model).SerializeToString(), 1, cuda=True)(np.zeros((1, 3, 32, 32), np.float32))
    except AnchorkitError as error:
        return "; ".join([error.message, *printed.getvalue().splitlines()[:1]])
    return None
