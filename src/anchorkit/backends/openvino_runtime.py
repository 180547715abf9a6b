"""OpenVINO on the CPU."""

import sys
import threading
from pathlib import Path
from types import ModuleType

import numpy as np

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels


def import_openvino() -> ModuleType:
    """Importing it reports to Intel, unless its telemetry client cannot be imported: it then uses a stub."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class OpenVinoRunner:
    """Runs `streams` images at once on `threads` in all. Each calling thread reuses its own buffers."""

    def __init__(self, graph: bytes, threads: int, streams: int, file: Path | None = None) -> None:
        core = import_openvino().Core()
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",  # it would choose bfloat16 where the processor has it
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": str(streams),
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
        }
        try:
            self._model = core.compile_model(core.read_model(graph), "CPU", settings)
        except RuntimeError as error:
            raise AnchorkitError(
                f"OpenVINO cannot load the model: {error}", "Use --runtime onnxruntime.", file
            ) from error
        self._own = threading.local()

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        """The outputs hold until this thread's next call."""
        own = self._own
        if not hasattr(own, "request"):
            own.request = self._model.create_infer_request()
            own.input, own.outputs = (
                own.request.get_input_tensor().data,
                [t.data for t in own.request.output_tensors],
            )
        np.copyto(own.input, images)
        own.request.infer(share_outputs=True)
        return own.outputs
