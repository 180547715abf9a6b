"""ONNX Runtime, on the CPU or on CUDA."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from anchorkit.backends.failures import runtime_failure
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels
from anchorkit.process import usable_cpus

CUDA = "CUDAExecutionProvider"
# The CPU and GPU packages install the same files, so removing or upgrading one damages the other.
REINSTALL = "Run `pip uninstall onnxruntime onnxruntime-gpu`, then install only one of them."


def import_onnxruntime() -> ModuleType:
    """Official builds report usage to Microsoft unless told not to before they load."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise AnchorkitError(f"ONNX Runtime cannot be imported: {error}", REINSTALL) from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


class OnnxRunner:
    """Maps a batch of images to the outputs of a serialised graph. Threads may share it.

    `fixed` has the values of any inputs after the first.
    """

    def __init__(
        self,
        graph: bytes,
        threads: int | None = None,
        file: Path | None = None,
        *,
        cuda: bool = False,
        fixed: Mapping[str, Floats] | None = None,
    ) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors arrive as exceptions
        options.intra_op_num_threads = threads or usable_cpus()
        self._file = file
        self._fixed = fixed or {}
        self._remedy = "Use --runtime onnxruntime." if cuda else "Export it again from its cfg."
        providers = [(CUDA, {"use_tf32": 0})] if cuda else ["CPUExecutionProvider"]
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=providers, enable_fallback=0
            )
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            raise runtime_failure(error, "ONNX Runtime", "load", self._remedy, file) from error
        if cuda and CUDA not in self._session.get_providers():
            raise AnchorkitError("CUDA's libraries did not load", self._remedy)
        self._input = self._session.get_inputs()[0].name

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        try:
            return self._session.run(None, {self._input: images, **self._fixed})
        except Exception as error:
            raise runtime_failure(error, "ONNX Runtime", "run", self._remedy, self._file) from error
