"""Any MODEL, as a graph that is ready to run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from anchorkit.backends.onnx_edits import set_batch, take_pixels
from anchorkit.backends.onnx_graph import raw_graph
from anchorkit.backends.streamline import streamlined
from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.geometry import SizeLike
from anchorkit.inference.onnx_file import Export, read_export
from anchorkit.network import Model, load_model
from anchorkit.network.store import read_model_names

ModelLike = PathLike | Model | Export


class Loaded(NamedTuple):
    export: Export
    source: Model | Path

    def graph(self, pixels: type[np.generic], runtime: str) -> bytes:
        """Serialised, for one image of this type. It changes `export.proto`, so call it once."""
        take_pixels(self.export.proto, pixels, planar=runtime != "openvino")
        set_batch(self.export.proto, 1)
        return self.export.proto.SerializeToString()


def load(
    model: ModelLike,
    weights: PathLike | None,
    names: PathLike | None,
    size: SizeLike | None,
    resize: str | None,
) -> Loaded:
    if isinstance(model, Export):
        return Loaded(model, Path("the export"))
    if isinstance(model, Model) or Path(model).suffix.lower() != ".onnx":
        loaded = model if isinstance(model, Model) else load_model(model, weights=weights, names=names)
        loaded = loaded.with_resize(loaded.resize.override(size, resize))
        loaded.network.require_detector()
        return Loaded(
            Export(raw_graph(streamlined(loaded)), loaded.network, loaded.names, True, "float32"), loaded
        )
    export = read_export(path := Path(model))
    own = export.network.resize
    if weights is not None or own.override(size).size != own.size:
        raise AnchorkitError(
            f"an export's weights and size ({own.size}) are fixed",
            "Use the run folder or cfg with --weights and --size.",
            path,
        )
    listed = export.names if names is None else read_model_names(Path(names), export.network.classes)
    return Loaded(
        export._replace(network=export.network.with_resize(own.override(mode=resize)), names=listed), path
    )
