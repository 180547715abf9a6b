"""A run's checkpoint: one safetensors file, which holds arrays and JSON and nothing that can execute."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from anchorkit.data.names import from_stored, to_stored
from anchorkit.errors import AnchorkitError, notices
from anchorkit.network import Model, Network
from anchorkit.network.weights import ConvWeights
from anchorkit.options import Options
from anchorkit.runs import RunFolder
from anchorkit.training.device import mixes_precision
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.history import Step
from anchorkit.training.migrations import migrate
from anchorkit.training.settings import resumed_settings, shown
from anchorkit.training.state import RunConfig, TrainState
from anchorkit.training.trainer import DivergedError, Trainer

FORMAT_VERSION = 3
_ENCODER = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # The hook takes NumPy's numbers.


class Checkpoint(NamedTuple):
    path: Path
    config: RunConfig
    history: list[Step]
    tensors: dict[str, Tensor]

    def resumed_options[Opts: Options](self, options: Opts) -> Opts:
        """Return the options with the run's own settings, provided that none of the given ones differs."""
        if not self.config.settings.keys() <= vars(options).keys():
            remedy = "Resume it with the command that began it: `train` or `pretrain`."
            raise AnchorkitError("this is another kind of run", remedy, self.path.parent)
        settings: dict[str, Any] = resumed_settings(self.config.settings, options, self.path.parent)
        return replace(options, **settings)

    def restore(self, labels_digest: str, group: ProcessGroup) -> TrainState:
        """Return the run as it was, provided that it is given the same labels."""
        config = self.config
        if labels_digest != config.data:
            remedy = "Give the same DATA and --split, or start a new run from this one's weights."
            raise AnchorkitError("this run was trained on other images or labels", remedy, self.path.parent)
        given = ", ".join(f"{name} {shown(config.settings[name])}" for name in config.given)
        notices.info(f"Resuming after step {len(self.history):,}, with {given or 'default settings'}.")
        recipe = config.recipe
        if "amp" not in config.given and not mixes_precision(group.device, suits_model=True):
            recipe = recipe.with_optimiser(mixed_precision=False)  # The run may have moved to an older CPU.
        try:
            trainer = Trainer(
                self._model(), recipe, group, frozen=config.frozen, pretrained=config.pretrained
            )
            trainer.restore(self.tensors, len(self.history))
        except (IndexError, KeyError, RuntimeError, ValueError) as error:
            raise _damaged(self.path) from error
        return TrainState(config, trainer, self.history)

    def _model(self) -> Model:
        """Return the model with its frozen layers. The others hold ones until the trainer is restored."""
        network = Network.from_cfg(self.config.cfg, self.path)
        weights = {}
        for layer in network.convolutions:
            shapes = {"kernel": layer.kernel_shape, "bias": (layer.filters,)}
            if layer.normalised:
                shapes["norm"] = (3, layer.filters)
            if layer.index < self.config.frozen:
                arrays = [self.tensors[f"frozen.{layer.index}.{part}"].numpy() for part in shapes]
            else:
                arrays = [np.ones(shape, np.float32) for shape in shapes.values()]
            weights[layer.index] = ConvWeights(*arrays)
        return Model(network, weights, self.config.names)


def to_checkpoint(state: TrainState) -> bytes:
    """Return the content of a checkpoint. Diverged weights are refused, to keep the last good one."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in state.trainer.state().items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DivergedError
    # Training folds the frozen layers' batch norm, so they are stored as they were given.
    for index, layer in state.trainer.net.model.weights.items():
        for part, array in vars(layer).items():
            if index < state.config.frozen and array is not None:
                tensors[f"frozen.{index}.{part}"] = torch.tensor(array)
    tensors["history"] = torch.frombuffer(bytearray(_ENCODER.encode(state.history)), dtype=torch.uint8)
    plan = _ENCODER.encode(
        msgspec.structs.replace(state.config, names=to_stored(state.config.names))
    ).decode()
    return save(
        tensors, {"anchorkit_checkpoint": str(FORMAT_VERSION), "plan": plan, "sha256": _digest(plan, tensors)}
    )


def find_checkpoint(folder: RunFolder) -> Checkpoint | None:
    """Read a run's checkpoint, in any format so far. Return None if it has none."""
    path = folder.checkpoint
    if not path.exists():
        notices.info(f"{folder.path} has no checkpoint, so training starts from the beginning.")
        return None
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copies let go of the mapped file, which Windows could not otherwise replace.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        version = int(metadata["anchorkit_checkpoint"])
        if version > FORMAT_VERSION:
            raise AnchorkitError(
                f"this checkpoint has the newer format {version}", "Upgrade anchorkit.", path
            )
        if (version >= 3 or "sha256" in metadata) and metadata["sha256"] != _digest(
            metadata["plan"], tensors
        ):
            raise _damaged(path)
        config = msgspec.convert(migrate(msgspec.json.decode(metadata["plan"]), version), RunConfig)
        history = msgspec.json.decode(tensors["history"].numpy().tobytes(), type=list[Step])
    except (SafetensorError, KeyError, TypeError, ValueError, msgspec.DecodeError) as error:
        raise _damaged(path) from error
    return Checkpoint(
        path, msgspec.structs.replace(config, names=from_stored(config.names)), history, tensors
    )


def _digest(plan: str, tensors: dict[str, Tensor]) -> str:
    summed = hashlib.sha256(plan.encode())
    for name in sorted(tensors):
        summed.update(name.encode())
        summed.update(tensors[name].numpy().data)
    return summed.hexdigest()


def _damaged(path: Path) -> AnchorkitError:
    return AnchorkitError(
        "this is not a whole checkpoint", "Copy it again, or start anew with --overwrite.", path
    )
