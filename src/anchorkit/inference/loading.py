"""Loading a MODEL for detection."""

from pathlib import Path

from anchorkit.errors import AnchorkitError
from anchorkit.inference.options import ModelOptions
from anchorkit.models import ModelLike, resolve_model
from anchorkit.models.device_file import DeviceFile
from anchorkit.models.onnx_file import Export
from anchorkit.network import Model
from anchorkit.network.store import read_model_names


def load(
    model: ModelLike | Export | DeviceFile, options: ModelOptions
) -> tuple[Model | Export | DeviceFile, Model | Path, str]:
    """Return the model or export with the options applied, its model or file, and its name."""
    if isinstance(model, Export | DeviceFile):
        return model, Path("the export"), "an export"
    source = resolve_model(model, options.weights, options.names)
    if source.built_in and not source.built_in.is_detector:
        source.network().require_detector()  # It refuses a classifier before that is downloaded.
    if source.export is None:
        loaded = options.resized(source.load())
        return loaded, loaded, source.name
    export = source.read_export()
    own = export.network.resize
    if source.weights or source.published or own.override(options.size).size != own.size:
        remedy = "Use the run folder or cfg with --weights and --size."
        raise AnchorkitError(f"an export's weights and size ({own.size}) are fixed", remedy, source.export)
    names = read_model_names(source.names, export.network.classes) if source.names else export.names
    return export._replace(network=options.resized(export.network), names=names), source.export, source.name
