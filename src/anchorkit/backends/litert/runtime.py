"""LiteRT's interpreter on the CPU."""

from typing import Any

import numpy as np

from anchorkit.backends.extras import import_extra
from anchorkit.backends.failures import runtime_failure
from anchorkit.geometry import Floats, Pixels
from anchorkit.process import without_stderr

_REMEDY = "Export it again, or upgrade ai-edge-litert."


class LiteRtRunner:
    """Maps one image, as 1×H×W×C values from 0 to 255, to real 1×C×H×W outputs. Threads may share it."""

    def __init__(self, content: bytes, threads: int) -> None:
        self._content = content
        self._threads = threads
        self._idle = [self._start()]  # An interpreter serves one caller at a time.
        (self._input,) = self._idle[0].get_input_details()
        self._outputs = self._idle[0].get_output_details()

    def __call__(self, images: Floats | Pixels) -> list[Floats]:
        return [one.transpose(0, 3, 1, 2) for one in self.channels_last(images)]

    def channels_last(self, images: Floats | Pixels) -> list[Floats]:
        """Return the real outputs in the file's own layout."""
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._start()
        step, zero = self._input["quantization"]
        values = np.multiply(images, 1 / 255 / (step or 1), dtype=np.float32)
        try:
            interpreter.set_tensor(
                self._input["index"], (values + zero).round().astype(np.int8) if step else values
            )
            interpreter.invoke()
            return [
                _real(interpreter.get_tensor(one["index"]), *one["quantization"]) for one in self._outputs
            ]
        except (MemoryError, RuntimeError, ValueError) as error:
            raise runtime_failure(error, "LiteRT", "run", _REMEDY, None) from error
        finally:
            self._idle.append(interpreter)

    def _start(self) -> Any:
        module = import_extra("ai_edge_litert.interpreter", "litert")
        try:
            with without_stderr():  # It announces its delegate, and has no setting against that.
                interpreter = module.Interpreter(model_content=self._content, num_threads=self._threads)
                interpreter.allocate_tensors()
        except (MemoryError, RuntimeError, ValueError) as error:
            raise runtime_failure(error, "LiteRT", "load", _REMEDY, None) from error
        return interpreter


def _real(values: Floats, step: float, zero: int) -> Floats:
    return (values.astype(np.float32) - zero) * np.float32(step) if step else values
