"""The NCNN and LiteRT exports. Each is run in its makers' runtime before it is kept."""

import json
from pathlib import Path

from anchorkit.backends.extras import import_extra
from anchorkit.backends.litert.flatbuffer import serialised
from anchorkit.backends.litert.graph import Graph, litert_graph
from anchorkit.backends.ncnn_graph import ncnn_files
from anchorkit.export.formats import Exported
from anchorkit.export.options import ExportOptions
from anchorkit.export.probe import probe_image, require_same
from anchorkit.models.device_file import DeviceFile, device_file, with_trailer
from anchorkit.models.metadata import metadata_of
from anchorkit.network import Model
from anchorkit.network.memory import VALUE_BYTES, peak_values
from anchorkit.process import usable_cpus


def encode_ncnn(model: Model, options: ExportOptions, name: str) -> Exported:
    """Return the checked `.param`, and its `.bin`."""
    import_extra("ncnn", "ncnn")
    text, weights = ncnn_files(model, half=options.half)
    param = text.encode()
    # Without half-precision arithmetic, NCNN widens a float16 file as it loads it.
    activation_bytes = VALUE_BYTES["float32"] * peak_values(model.network)
    metadata = metadata_of(model, "raw", options.precision, activation_bytes=activation_bytes)
    content = with_trailer(param, weights, metadata)
    _check(device_file("ncnn", (param, content), Path(name)), model)
    return Exported(param, ((".bin", content),), activation_bytes=activation_bytes)


def encode_litert(model: Model, options: ExportOptions, name: str) -> Exported:
    """Return the checked `.tflite` file."""
    graph = litert_graph(model, half=options.half)
    file = _litert_file(graph, model, "float16" if options.half else "float32", name)
    _check(file, model)
    if options.int8:
        from anchorkit.export.full_int8 import quantise_fully  # a float export needs no dataset

        return quantise_fully(
            model, options, graph, file, lambda int8: _litert_file(int8, model, "int8", name)
        )
    return Exported(file.contents[0], activation_bytes=file.activation_bytes)


def _litert_file(graph: Graph, model: Model, precision: str, name: str) -> DeviceFile:
    metadata = metadata_of(model, "raw", precision, activation_bytes=graph.peak_bytes)
    return device_file("litert", (serialised(graph, json.dumps(metadata).encode()),), Path(name))


def _check(file: DeviceFile, model: Model) -> None:
    pixels = 255 * probe_image(model.network).transpose(0, 2, 3, 1)
    require_same(file.open_runner(usable_cpus())(pixels), model, file.precision)
