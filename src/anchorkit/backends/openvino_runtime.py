"""OpenVINO on the CPU."""

import sys
import threading
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from anchorkit.backends.failures import runtime_failure
from anchorkit.geometry import Floats, Pixels

_REMEDY = "Use --runtime onnxruntime."
# OpenVINO's binding lets go of Python's lock while it sets up its statics. A second thread that takes that
# lock and then waits for the statics would hang the process, so each thread's first call takes its turn.
_first_call = threading.Lock()


def import_openvino() -> ModuleType:
    """Importing it reports to Intel, unless its telemetry client cannot be imported: it then uses a stub."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class OpenVinoRunner:
    """Runs `streams` images at once on `threads` in all. Each calling thread reuses its own buffers."""

    def __init__(
        self, graph: bytes, threads: int, streams: int, file: Path | None = None, *, bfloat16: bool = False
    ) -> None:
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",  # Left alone, it prefers bfloat16.
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": str(streams),
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        try:
            core = shared_core()
            self._model = core.compile_model(core.read_model(graph), "CPU", settings)
        except (ImportError, MemoryError, RuntimeError) as error:
            raise runtime_failure(error, "OpenVINO", "load", _REMEDY, file) from error
        self._file = file
        self._own = threading.local()

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        """The outputs hold until this thread's next call."""
        own = self._own
        try:
            with nullcontext() if hasattr(own, "outputs") else _first_call:
                if not hasattr(own, "outputs"):
                    own.request = self._model.create_infer_request()
                    own.input = own.request.get_input_tensor().data
                    own.outputs = [tensor.data for tensor in own.request.output_tensors]
                np.copyto(own.input, images)
                own.request.infer(share_outputs=True)
        except (MemoryError, RuntimeError) as error:
            raise runtime_failure(error, "OpenVINO", "run", _REMEDY, self._file) from error
        return own.outputs


def has_bfloat16() -> bool:
    """Return whether the processor computes in bfloat16."""
    return "BF16" in shared_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@cache
def shared_core() -> Any:
    """Return the one Core, which is never freed.

    A Core gives its thread an alternate signal stack. If another thread frees it, as the garbage collector
    may, that stack is unmapped while still in use, and the next Ctrl-C crashes the process.
    """
    return import_openvino().Core()
