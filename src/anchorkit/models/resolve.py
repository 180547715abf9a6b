"""What a user gives as MODEL: a built-in name, a run folder, a cfg, an export or a loaded model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.errors import AnchorkitError
from anchorkit.files import PathLike
from anchorkit.models.table import MODELS, BuiltIn
from anchorkit.network import Model, Network
from anchorkit.network.store import read_model, read_network
from anchorkit.runs import RunFolder

if TYPE_CHECKING:
    from anchorkit.models.onnx_file import Export

ModelLike = PathLike | Model

_NOT_CFGS = (".weights", ".pt", ".pth", ".names", ".data")


@dataclass(frozen=True)
class ModelSource:
    """Where a model comes from. Exactly one of `built_in`, `cfg`, `export` and `loaded` is set.

    `weights` is the file that was given, or else the one beside the cfg if there is one. `names` is the file
    that was given.
    """

    name: str
    built_in: BuiltIn | None = None
    cfg: Path | None = None
    export: Path | None = None
    loaded: Model | None = None
    weights: Path | None = None
    names: Path | None = None

    def network(self, classes: int = 20) -> Network:
        """Return the network. Only a built-in one takes its number of classes from `classes`."""
        if self.built_in:
            return self.built_in.build(classes)
        if self.export:
            return self.read_export().network
        return self.loaded.network if self.loaded else read_network(self.require_cfg())

    def load(self) -> Model:
        """Return the model with its trained weights and its class names."""
        if self.loaded:
            return self.loaded
        if self.built_in:
            remedy = f"Train it with `anchorkit train DATA --model {self.name}`, and give the run's folder."
            raise AnchorkitError(f"{self.name} is a built-in network, with no trained weights", remedy)
        cfg = self.require_cfg()
        return read_model(cfg, self.weights or cfg.with_suffix(".weights"), self.names)

    def read_export(self) -> "Export":
        from anchorkit.models.onnx_file import read_export  # protobuf is slow to load

        assert self.export is not None
        return read_export(self.export)

    def require_cfg(self) -> Path:
        """Return the cfg's path, for work that needs the model's own Darknet files."""
        if self.cfg is None:
            raise _not_a_cfg(self.export or Path(self.name))
        return self.cfg


def resolve_model(
    model: ModelLike,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    *,
    prefer_name: bool = False,
) -> ModelSource:
    """Find what MODEL stands for, without loading it. Every command resolves its MODEL here.

    A path that exists comes before a built-in name, unless `prefer_name` is set. Training sets it, because a
    run's folder is often named after its model.
    """
    if isinstance(model, Model):
        source = ModelSource("a loaded model", loaded=model)
    elif (name := str(model).lower()) in MODELS and (prefer_name or not Path(model).exists()):
        source = ModelSource(name, built_in=MODELS[name])
    elif prefer_name and not Path(model).exists():
        remedy = f"Give a cfg, a run folder, or one of: {', '.join(MODELS)}."
        raise AnchorkitError(f"no model {str(model)!r}", remedy)
    elif (path := Path(model)).suffix.lower() == ".onnx" and not path.is_dir():
        source = ModelSource(path.name, export=path)
    else:
        cfg = _find_cfg(path)
        beside = cfg.with_suffix(".weights")
        source = ModelSource(path.name, cfg=cfg, weights=beside if beside.exists() else None)
    if weights is not None:
        given = Path(weights)
        source = replace(source, weights=RunFolder(given).starting_weights if given.is_dir() else given)
    return source if names is None else replace(source, names=Path(names))


def load_model(model: PathLike, *, weights: PathLike | None = None, names: PathLike | None = None) -> Model:
    """Read a model from its Darknet files.

    Args:
        model: A run folder, or a cfg.
        weights: The weights file, if it is not beside the cfg with the cfg's stem.
        names: A file of class names, one a line, if it is not beside the cfg.

    Returns:
        The model, with its `network`, `weights` and `names`.

    Example:
        >>> model = anchorkit.load_model("runs/demo/run")
        >>> model.names
        ('disc', 'pillar', 'wedge')
    """
    return resolve_model(model, weights, names).load()


def _find_cfg(path: Path) -> Path:
    if path.is_dir():
        return RunFolder(path).require_model()
    if not path.exists():
        remedy = f"Give a training run's folder, a .cfg file, or one of: {', '.join(MODELS)}."
        raise AnchorkitError("no such file or folder", remedy, path)
    if path.suffix.lower() in _NOT_CFGS:
        raise _not_a_cfg(path)
    return path


def _not_a_cfg(path: Path) -> AnchorkitError:
    return AnchorkitError("this is not a cfg", "Give the model's .cfg file or its run folder.", path)
