"""The runtimes that can run a detector, and the rule that chooses among them."""

import platform
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from anchorkit.backends.onnx_runtime import CUDA, OnnxRunner, import_onnxruntime
from anchorkit.backends.openvino_runtime import OpenVinoRunner
from anchorkit.errors import AnchorkitError, choose
from anchorkit.geometry import Floats, Pixels
from anchorkit.network import Model, Network

RUNTIMES = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "cuda": "CUDA"}
# OpenVINO takes most of a second to start, which a few hundred images repay.
FEW_IMAGES = 500

# From one image, as 1×H×W×C pixels, to the graph's outputs.
Runner = Callable[[Pixels], Sequence[Floats]]


def available() -> list[str]:
    return [
        "onnxruntime",
        *["openvino"] * _has_openvino(),
        *["cuda"] * (_onnx_has_cuda() or _torch_has_cuda()),
    ]


def pick(asked: str, network: Network, precision: str, images: int | None) -> str:
    """`auto` follows the rule in docs/detection.md. `images` is how many will be run, if that is known."""
    name = choose(asked, ("auto", *RUNTIMES), "runtime")
    if name == "openvino" and not _has_openvino():
        raise AnchorkitError("OpenVINO is not installed", "Install anchorkit with its openvino extra.")
    if name == "cuda" and not (_onnx_has_cuda() or _torch_has_cuda()):
        raise AnchorkitError(
            "no CUDA runtime is found", "It needs a GPU, and onnxruntime-gpu or PyTorch for CUDA."
        )
    if name != "auto":
        return name
    if precision != "int8" and _onnx_has_cuda() and which("nvidia-smi"):
        return "cuda"
    if _has_openvino() and platform.machine().lower() in ("x86_64", "amd64"):
        depthwise = any(layer.groups > 1 for layer in network.convolutions)
        if precision == "int8" or (depthwise and (images is None or images > FEW_IMAGES)):
            return "openvino"
    return "onnxruntime"


def open_runner(name: str, graph: bytes, source: Model | Path, threads: int, streams: int) -> Runner:
    """A runner for `streams` callers at once, who share the threads. The graph came from `source`."""
    file = source if isinstance(source, Path) else None
    if name == "openvino":
        return OpenVinoRunner(graph, threads, streams, file)
    if name == "onnxruntime" or _onnx_has_cuda():
        return OnnxRunner(graph, threads // streams, file, cuda=name == "cuda")
    if isinstance(source, Path):
        raise AnchorkitError(
            "an export needs onnxruntime-gpu to run on CUDA", "Give the run folder or cfg.", source
        )
    from anchorkit.backends.pytorch import float32_runner

    return float32_runner(source, "cuda")


def _has_openvino() -> bool:
    return find_spec("openvino") is not None


def _onnx_has_cuda() -> bool:
    return CUDA in import_onnxruntime().get_available_providers()


def _torch_has_cuda() -> bool:
    if not find_spec("torch"):
        return False
    from anchorkit.backends.pytorch import has_cuda

    return has_cuda()
