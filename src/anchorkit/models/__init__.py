"""The named models, and the one function that resolves what a user gives as MODEL."""

from anchorkit.models.downloads import DownloadError
from anchorkit.models.resolve import ModelLike, ModelSource, load_model, resolve_model
from anchorkit.models.table import DEFAULT_MODEL, MODELS, BuiltIn

__all__ = [
    "DEFAULT_MODEL",
    "MODELS",
    "BuiltIn",
    "DownloadError",
    "ModelLike",
    "ModelSource",
    "load_model",
    "resolve_model",
]
