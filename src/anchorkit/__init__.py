"""Design anchors for YOLO detectors, then train, evaluate, run and export them.

The public names are listed in `__init__.pyi`. Each loads on first use, so that importing the package loads no
heavy library.
"""

import lazy_loader

_load, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("anchorkit")
    return _load(name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
