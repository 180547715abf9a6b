"""Whether ONNX Runtime can really use CUDA here."""

import io
from contextlib import redirect_stdout
from functools import cache

import numpy as np

from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_runtime import CUDA, OnnxRunner, import_onnxruntime
from anchorkit.errors import AnchorkitError
from anchorkit.network import Model, Network
from anchorkit.network.weights import random_weights

CUDA_REMEDY = (
    "Check the NVIDIA driver. Run `pip uninstall onnxruntime onnxruntime-gpu`, "
    'then `pip install "onnxruntime-gpu[cuda,cudnn]"`.'
)
_ONE_CONVOLUTION = "[net]\nwidth=32\nheight=32\nchannels=3\n[convolutional]\nfilters=4\nsize=3\n"


def built_for_cuda() -> bool:
    """Whether the build has a CUDA provider. It may still lack the libraries or a GPU."""
    return CUDA in import_onnxruntime().get_available_providers()


def gpu_package_installed() -> bool:
    """Whether pip lists `onnxruntime-gpu`, even if `onnxruntime` has since replaced its files."""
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
