"""An NCNN or LiteRT export as a model. Only its makers' runtime can run it."""

import hashlib
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.files import read_bytes
from anchorkit.models.metadata import described
from anchorkit.network import Network
from anchorkit.network.weights import MAX_WEIGHTS_BYTES

if TYPE_CHECKING:
    from anchorkit.backends.runtimes import Runner

# NCNN has no place for metadata, and reads no further than its weights. So the metadata follows those, as
# JSON, and this ends the file: the JSON's length, and a mark.
_TRAILER = struct.Struct("<I9s")
_MARK = b"anchorkit"


class DeviceFile(NamedTuple):
    """`contents` has a `.tflite` file, or a `.param` and its `.bin`. `runtime` is `litert` or `ncnn`."""

    runtime: str
    contents: tuple[bytes, ...]
    network: Network
    names: tuple[str, ...]
    precision: str
    activation_bytes: int

    def open_runner(self, threads: int, streams: int = 1) -> "Runner":
        """Open a runner for `streams` callers at once, who share the threads."""
        if self.runtime == "litert":
            from anchorkit.backends.litert.runtime import LiteRtRunner

            return LiteRtRunner(self.contents[0], threads // streams)
        from anchorkit.backends.ncnn_runtime import NcnnRunner

        half = self.precision == "float16"
        return NcnnRunner(
            *self.contents, heads=len(self.network.outputs), half=half, threads=threads // streams
        )


def with_trailer(param: bytes, weights: bytes, metadata: Mapping[str, str]) -> bytes:
    """Return the content of NCNN's `.bin`, with the metadata after the weights."""
    text = json.dumps({**metadata, "sha256": _digest(param, weights)}).encode()
    return b"".join([weights, text, _TRAILER.pack(len(text), _MARK)])


def read_device_file(path: Path) -> DeviceFile:
    """Read a `.tflite` file, or a `.param` and the `.bin` beside it."""
    content = read_bytes(path, MAX_WEIGHTS_BYTES)
    if path.suffix.lower() == ".tflite":
        return device_file("litert", (content,), path)
    return device_file("ncnn", (content, read_bytes(path.with_suffix(".bin"), MAX_WEIGHTS_BYTES)), path)


def device_file(runtime: str, contents: tuple[bytes, ...], path: Path) -> DeviceFile:
    """Return the model that these files hold. An error names `path`."""
    from anchorkit.backends.litert.flatbuffer import stored_metadata

    try:
        metadata = (
            json.loads(stored_metadata(*contents))
            if runtime == "litert"
            else _trailer(contents[0], contents[1], path)
        )
        network, names = described(metadata, path)
        return DeviceFile(
            runtime, contents, network, names, metadata["precision"], int(metadata["activation_bytes"])
        )
    except (KeyError, TypeError, ValueError, struct.error) as error:
        message = f"this is not a whole {'LiteRT' if runtime == 'litert' else 'NCNN'} model from anchorkit"
        raise AnchorkitError(message, "Make one with `anchorkit export`.", path) from error


def _trailer(param: bytes, content: bytes, path: Path) -> dict[str, str]:
    """Return the metadata of a `.bin`. NCNN may crash on weights that do not fit, so the pair is checked."""
    length, mark = _TRAILER.unpack(content[-_TRAILER.size :])
    if mark != _MARK:
        raise ValueError("the file has no metadata of ours")
    start = len(content) - _TRAILER.size - length
    metadata: dict[str, str] = json.loads(content[start : -_TRAILER.size])
    if metadata["sha256"] != _digest(param, memoryview(content)[:start]):
        message = "this and its .bin are of different exports, or one has been changed"
        raise AnchorkitError(message, "Export them again.", path)
    return metadata


def _digest(param: bytes, weights: bytes | memoryview) -> str:
    """Line ends do not count, because Git and editors change them."""
    digest = hashlib.sha256(b" ".join(param.split()))
    digest.update(weights)
    return digest.hexdigest()
