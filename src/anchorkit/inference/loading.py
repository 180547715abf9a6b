"""Any MODEL, as a graph that is ready to run."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.backends.onnx_edits import set_batch, take_pixels
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.onnx_proto import ModelProto
from anchorkit.backends.streamline import streamlined
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.models import resolve_model
from anchorkit.models.onnx_file import Export
from anchorkit.network import Model, Network
from anchorkit.network.store import read_model_names

ModelLike = PathLike | Model | Export


class Loaded(NamedTuple):
    """`raw` is as in `Export`. A model's graph is slow to make, so `proto` makes it only when called."""

    network: Network
    names: tuple[str, ...]
    raw: bool
    precision: str
    source: Model | Path
    proto: Callable[[], ModelProto]

    def graph(self, pixels: type[np.generic], runtime: str) -> bytes:
        """Serialised, for one image of this type. It changes an export's own graph, so call it once."""
        proto = self.proto()
        take_pixels(proto, pixels, planar=runtime != "openvino")
        set_batch(proto, 1)
        return proto.SerializeToString()


def load(
    model: ModelLike,
    weights: PathLike | None,
    names: PathLike | None,
    size: SizeLike | None,
    resize: str | None,
) -> Loaded:
    if isinstance(model, Export):
        return _exported(model, Path("the export"))
    source = resolve_model(model, weights, names)
    if (path := source.export) is None:
        loaded = source.load()
        loaded = loaded.with_resize(loaded.resize.override(size, resize))
        return Loaded(
            loaded.network, loaded.names, True, "float32", loaded, lambda: raw_graph(streamlined(loaded))
        )
    export = source.read_export()
    own = export.network.resize
    if weights is not None or own.override(size).size != own.size:
        raise AnchorkitError(
            f"an export's weights and size ({own.size}) are fixed",
            "Use the run folder or cfg with --weights and --size.",
            path,
        )
    listed = export.names if names is None else read_model_names(Path(names), export.network.classes)
    return _exported(
        export._replace(network=export.network.with_resize(own.override(mode=resize)), names=listed), path
    )


def _exported(export: Export, path: Path) -> Loaded:
    return Loaded(export.network, export.names, export.raw, export.precision, path, lambda: export.proto)
