"""What a user gives as MODEL: a name, a folder, a cfg, a weights file, an export or a loaded model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import PathLike
from anchorkit.models.darknet_files import cfg_named_like, files_in, listed, only_cfg, weights_in
from anchorkit.models.device_file import DeviceFile, read_device_file
from anchorkit.models.table import MODELS, BuiltIn
from anchorkit.models.transfer import shared_layers
from anchorkit.network import Model, Network
from anchorkit.network.store import names_beside, read_model, read_network
from anchorkit.network.weights import Weights, WeightsFile
from anchorkit.runs import RunFolder

if TYPE_CHECKING:
    from anchorkit.models.onnx_file import Export

ModelLike = PathLike | Model

_DEVICE_SUFFIXES = (".param", ".tflite")
_NOT_CFGS = (".pt", ".pth", ".names", ".data")
_PUBLISHED_AS = {row.published.file.name: name for name, row in MODELS.items() if row.published}


@dataclass(frozen=True)
class ModelSource:
    """Where a model comes from.

    One of `built_in`, `cfg`, `export`, `yolox` and `loaded` is set, except that a named YOLOX has both
    `built_in` and `yolox`.

    Attributes:
        name: What to call the model in a message.
        built_in: The table's row, if MODEL is a name.
        cfg: The user's cfg.
        export: An ONNX, NCNN or LiteRT file that anchorkit wrote.
        yolox: A YOLOX ONNX file: the user's own, or the published one of a named model.
        loaded: A model that is already in memory.
        weights: The weights file that was given, or else the one beside the cfg if there is one.
        names: The file of class names that was given.
        published: The name of the published Darknet model whose weights stand in for a `weights` file.
            They are downloaded only when they are read.
    """

    name: str
    built_in: BuiltIn | None = None
    cfg: Path | None = None
    export: Path | None = None
    yolox: Path | None = None
    loaded: Model | None = None
    weights: Path | None = None
    names: Path | None = None
    published: str | None = None

    @property
    def is_device_file(self) -> bool:
        """Whether this is an NCNN or LiteRT export."""
        return self.export is not None and self.export.suffix.lower() in _DEVICE_SUFFIXES

    def network(self, classes: int | None = None) -> Network:
        """Return the network. Only a named one that we build takes `classes`, in place of its own number."""
        if self.yolox:
            return _import_yolox(self.yolox).network
        if self.built_in:
            return self.built_in.build(classes or self.built_in.classes)
        if self.export:
            return self.read_export().network
        return self.loaded.network if self.loaded else read_network(self.require_cfg())

    def load(self) -> Model:
        """Return the model with its trained weights and its class names."""
        if self.loaded:
            return self.loaded
        if self.yolox:
            return self._load_yolox(self.yolox)
        if self.published or (self.built_in and self.built_in.published):
            return self._load_published()
        if self.built_in:
            remedy = (
                f"Train it with `anchorkit train DATA --model {self.name}`, and give the run's folder. "
                "`anchorkit models` lists the models that are already trained."
            )
            raise AnchorkitError(f"{self.name} is a built-in network, with no trained weights", remedy)
        cfg = self.require_cfg()
        if not self.weights and (others := files_in(cfg.parent, ".weights")):
            read_network(cfg)  # A fault in the cfg itself is the first to report.
            remedy = f"Choose its weights with --weights. Beside it are: {listed(others)}."
            raise AnchorkitError("no such weights file", remedy, cfg.with_suffix(".weights"))
        return read_model(cfg, self.weights or cfg.with_suffix(".weights"), self.names)

    def published_layers(self, network: Network, names: tuple[str, ...]) -> Weights:
        """Return the layers of the `published` model that start a network with these class names."""
        assert self.published is not None
        notices.info(f"Starting from {self.published}.")
        donor = resolve_model(self.published, prefer_name=True).load()
        return shared_layers(donor, network, names)

    def read_export(self) -> "Export | DeviceFile":
        assert self.export is not None
        if self.is_device_file:
            return read_device_file(self.export)
        from anchorkit.models.onnx_file import read_export  # protobuf is slow to load

        return read_export(self.export)

    def require_cfg(self) -> Path:
        """Return the cfg's path, for work that needs the model's own Darknet files."""
        if self.cfg is None:
            raise _not_a_cfg(self.export or self.yolox or Path(self.name))
        return self.cfg

    def _load_published(self) -> Model:
        """Load a model whose weights or whose network, or both, are those of a published one."""
        release = MODELS[self.published or self.name].published
        assert release is not None
        network = self.network()
        stored = WeightsFile.read(self.weights or release.file.fetch())
        weights = stored.unpack(network)
        return Model(network, weights, self._class_names(stored.path, network.classes), stored.seen)

    def _load_yolox(self, path: Path) -> Model:
        if self.weights or self.published:
            raise AnchorkitError("a YOLOX file holds its own weights", "Leave out --weights.", path)
        model = _import_yolox(path)
        return replace(model, names=self._class_names(path, model.network.classes))

    def _class_names(self, file: Path, classes: int) -> tuple[str, ...]:
        """Return the names that were given, or those beside the file, or else a published file's own."""
        release = MODELS[_PUBLISHED_AS[file.name]].published if file.name in _PUBLISHED_AS else None
        stated = self.names or file.with_suffix(".names").exists()
        if release and not stated and len(release.names) == classes:
            return release.names
        return names_beside(file, self.names, classes)


def resolve_model(
    model: ModelLike,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    *,
    prefer_name: bool = False,
) -> ModelSource:
    """Find what MODEL stands for, without loading it. Every command resolves its MODEL here.

    A file, or a folder that holds a model, comes before a name, unless `prefer_name` is set. Training sets
    it, because a run's folder is often named after its model. A named YOLOX is downloaded here if need be,
    since even its network is in its file.
    """
    if isinstance(model, Model):
        source = ModelSource("a loaded model", loaded=model)
    elif (name := str(model).lower()) in MODELS and (prefer_name or not _holds_model(Path(model))):
        source = _named(name)
    elif prefer_name and not Path(model).exists():
        remedy = f"Give a cfg, a run folder, or one of: {', '.join(MODELS)}."
        raise AnchorkitError(f"no model {str(model)!r}", remedy)
    else:
        source = _found_at(Path(model))
    if weights is not None:
        source = _with_weights(source, Path(weights))
    return source if names is None else replace(source, names=Path(names))


def load_model(model: PathLike, *, weights: PathLike | None = None, names: PathLike | None = None) -> Model:
    """Read a trained model. A named one is downloaded the first time.

    Args:
        model: A name from `list_models`, a run folder, a cfg, a folder with one cfg, a weights file beside
            its cfg, or a YOLOX ONNX file.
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


def _named(name: str) -> ModelSource:
    row = MODELS[name]
    if row.published and row.write is None:
        return ModelSource(name, built_in=row, yolox=row.published.file.fetch())
    return ModelSource(name, built_in=row, published=name if row.published else None)


def _holds_model(path: Path) -> bool:
    if path.is_dir():
        return RunFolder(path).checkpoint.exists() or bool(files_in(path, ".cfg"))
    return path.exists()


def _found_at(path: Path) -> ModelSource:
    suffix = path.suffix.lower()
    if path.is_dir():
        return _in_folder(path)
    if not path.exists():
        remedy = f"Give a training run's folder, a .cfg or .onnx file, or one of: {', '.join(MODELS)}."
        as_name = f", and no model {path.name!r}" if str(path) == path.stem else ""
        raise AnchorkitError(f"no such file or folder{as_name}", remedy, path)
    if suffix == ".onnx":
        from anchorkit.models.onnx_file import is_foreign  # protobuf is slow to load

        return ModelSource(path.name, yolox=path) if is_foreign(path) else ModelSource(path.name, export=path)
    if suffix == ".bin" and path.with_suffix(".param").exists():
        return _found_at(path.with_suffix(".param"))
    if suffix in _DEVICE_SUFFIXES:
        return ModelSource(path.name, export=path)
    if suffix == ".weights":
        return _of_weights(path)
    if suffix in _NOT_CFGS:
        raise _not_a_cfg(path)
    beside = path.with_suffix(".weights")
    return ModelSource(path.name, cfg=path, weights=beside if beside.exists() else None)


def _in_folder(folder: Path) -> ModelSource:
    run = RunFolder(folder)
    cfgs = files_in(folder, ".cfg")
    is_run = run.cfg in cfgs or run.checkpoint.exists()
    cfg = run.require_model() if is_run or not cfgs else only_cfg(folder, "Give the one to use.")
    return ModelSource(folder.name or folder.resolve().name, cfg=cfg, weights=weights_in(folder, cfg))


def _of_weights(path: Path) -> ModelSource:
    """A published file needs no cfg, because its name says which network it fits."""
    cfg = cfg_named_like(path)
    if cfg is None and (name := _PUBLISHED_AS.get(path.name)):
        return ModelSource(name, built_in=MODELS[name], weights=path)
    cfg = cfg or only_cfg(path.parent, f"Give the model's cfg, and pass --weights {path}.")
    return ModelSource(path.name, cfg=cfg, weights=path)


def _with_weights(source: ModelSource, given: Path) -> ModelSource:
    """Replace a source's weights with a file, a run folder's, or those of a published Darknet model."""
    name = str(given).lower()
    if name in MODELS and not (given.is_file() or _holds_model(given)):
        if not (MODELS[name].published and MODELS[name].write):
            usable = [other for other, row in MODELS.items() if row.published and row.write]
            remedy = f"Give it as the model, or take the weights of one of: {', '.join(usable)}."
            raise AnchorkitError(f"{name} has no Darknet weights to give", remedy)
        return replace(source, weights=None, published=name)
    path = RunFolder(given).starting_weights if given.is_dir() else given
    return replace(source, weights=path, published=None)


def _import_yolox(path: Path) -> Model:
    from anchorkit.models.yolox import import_yolox  # ONNX Runtime is slow to load

    return import_yolox(path)


def _not_a_cfg(path: Path) -> AnchorkitError:
    return AnchorkitError("this is not a cfg", "Give the model's .cfg file or its run folder.", path)
