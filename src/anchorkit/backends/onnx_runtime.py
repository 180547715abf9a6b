"""ONNX Runtime on the CPU."""

import os
from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels


class OnnxRunner:
    """Maps a batch of images to the outputs of a serialised graph."""

    def __init__(self, graph: bytes, *, threads: int | None = None, file: Path | None = None) -> None:
        # Official builds report usage to Microsoft unless this is set before they load.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors arrive as exceptions
        options.intra_op_num_threads = threads or 0
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no narrower base
            raise AnchorkitError(
                f"ONNX Runtime cannot load the model: {error}", "Export it again from its cfg.", file
            ) from error
        self._input = self._session.get_inputs()[0].name

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        return self._session.run(None, {self._input: images})
