"""NCNN on the CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from anchorkit.backends.extras import import_extra
from anchorkit.backends.onnx_graph import INPUT
from anchorkit.errors import AnchorkitError
from anchorkit.geometry import Floats, Pixels


class NcnnRunner:
    """Maps one image, as 1×H×W×C values from 0 to 255, to 1×C×H×W heads. Threads may share it."""

    def __init__(self, param: bytes, weights: bytes, *, heads: int, half: bool, threads: int) -> None:
        self._ncnn = import_extra("ncnn", "ncnn")
        self._outputs = [f"head{number}" for number in range(heads)]
        self._net = self._ncnn.Net()
        options = self._net.opt
        options.num_threads = threads
        # By default it computes in 16 bits wherever the processor can, whatever the file holds.
        options.use_bf16_storage = options.use_bf16_packed = False
        options.use_fp16_storage = options.use_fp16_packed = options.use_fp16_arithmetic = half
        with TemporaryDirectory() as folder:  # Only its reader of files reports a failure.
            (file := Path(folder, "model.bin")).write_bytes(weights)
            if self._net.load_param_mem(param.decode()) or self._net.load_model(str(file)):
                raise AnchorkitError("NCNN cannot load the model", "Export it again, or upgrade ncnn.")

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        planes = np.multiply(images[0].transpose(2, 0, 1), 1 / 255, dtype=np.float32, order="C")
        with self._net.create_extractor() as extractor:
            extractor.input(INPUT, self._ncnn.Mat(planes).clone())
            results = [extractor.extract(name) for name in self._outputs]
            if any(failed for failed, _ in results):
                raise AnchorkitError("NCNN cannot run the model", "Free some memory, or export it again.")
            return [np.array(tensor)[None] for _, tensor in results]
