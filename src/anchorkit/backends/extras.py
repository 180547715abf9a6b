"""Importing the libraries that come with anchorkit's extras."""

from importlib import import_module
from types import ModuleType

from anchorkit.errors import AnchorkitError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module, or raise an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        remedy = f"Install anchorkit with its {extra} extra, as in `pip install '.[{extra}]'`."
        raise AnchorkitError(f"{module} cannot be imported: {error}", remedy) from error
