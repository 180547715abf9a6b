"""A run's checkpoint: one safetensors file, which holds arrays and JSON and nothing that can execute."""

import hashlib
import os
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
from anchorkit.errors import AnchorkitError
from anchorkit.files import staged
from anchorkit.network import Model, Network
from anchorkit.network.weights import ConvWeights
from anchorkit.training.distributed import ProcessGroup
from anchorkit.training.loop import Step
from anchorkit.training.recipe import Recipe
from anchorkit.training.trainer import DivergedError, Trainer

FORMAT_VERSION = 2
_ENCODER = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # for NumPy's


class Plan(msgspec.Struct, frozen=True):
    """What a run is. It lasts `steps` or else `seconds`. A resumption must agree with `asked`."""

    cfg: str
    names: tuple[str, ...]
    recipe: Recipe
    frozen: int
    pretrained: tuple[int, ...]
    seed: int
    steps: int | None
    seconds: float | None
    data: str  # a digest of the training images' labels
    asked: dict[str, Any]
    val_split: str | None = None
    replaces_model: bool = False  # the folder held an earlier run's model when this run began


class Checkpoint(NamedTuple):
    plan: Plan
    network: Network
    history: list[Step]
    tensors: dict[str, Tensor]
    path: Path

    def settings(self) -> dict[str, Any]:
        """What was asked, and what the run took for options that were not given."""
        plan, resize = self.plan, self.network.resize
        taken = {**vars(plan.recipe), "amp": plan.recipe.mixed_precision, "time": plan.seconds}
        taken["unlabelled"] = "background"
        if not self.network.heads:  # a classifier's cfg has its last size, and not its first
            return taken | plan.asked | {"high_size": str(resize.size)}
        return taken | {"size": str(resize.size), "resize": resize.mode} | plan.asked

    def trainer(self, group: ProcessGroup) -> Trainer:
        plan, network, tensors, weights = self.plan, self.network, self.tensors, {}
        try:
            for layer in network.convolutions:
                shapes = {"kernel": layer.kernel_shape, "bias": (layer.filters,), "norm": (3, layer.filters)}
                arrays = [
                    tensors[f"frozen.{layer.index}.{part}"].numpy()
                    if layer.index < plan.frozen
                    else np.ones(shape, np.float32)
                    for part, shape in list(shapes.items())[: 2 + layer.normalised]
                ]
                weights[layer.index] = ConvWeights(*arrays)
            trainer = Trainer(
                Model(network, weights, plan.names),
                plan.recipe,
                group,
                frozen=plan.frozen,
                pretrained=plan.pretrained,
            )
            trainer.restore(tensors, len(self.history))
        except (IndexError, KeyError, RuntimeError, ValueError) as error:
            raise _damaged(self.path) from error
        return trainer


def write_checkpoint(path: Path, plan: Plan, trainer: Trainer, history: list[Step]) -> None:
    """The earlier file stays until this one is wholly on the disk."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in trainer.state().items()}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DivergedError
    for index, layer in trainer.net.model.weights.items():  # as they were given, since training folds them
        arrays = vars(layer).items() if index < plan.frozen else ()
        tensors |= {
            f"frozen.{index}.{part}": torch.tensor(array) for part, array in arrays if array is not None
        }
    tensors["history"] = torch.frombuffer(bytearray(_ENCODER.encode(history)), dtype=torch.uint8)
    stored = msgspec.structs.replace(plan, names=to_stored(plan.names))
    metadata = {"anchorkit_checkpoint": str(FORMAT_VERSION), "plan": _ENCODER.encode(stored).decode()}
    metadata["sha256"] = _digest(metadata["plan"], tensors)
    with staged(path) as temporary, temporary.open("wb") as file:
        file.write(save(tensors, metadata))
        file.flush()
        os.fsync(file.fileno())


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copies let go of the mapped file, which Windows could not otherwise replace.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if (version := int(metadata["anchorkit_checkpoint"])) > FORMAT_VERSION:
            raise AnchorkitError(
                f"this checkpoint has the newer format {version}", "Upgrade anchorkit.", path
            )
        if "sha256" in metadata and metadata["sha256"] != _digest(metadata["plan"], tensors):
            raise _damaged(path)
        history = msgspec.json.decode(tensors["history"].numpy().tobytes(), type=list[Step])
        plan = msgspec.json.decode(metadata["plan"], type=Plan)
        plan = msgspec.structs.replace(plan, names=from_stored(plan.names))
        plan = _from_format_1(plan) if version == 1 else plan
        return Checkpoint(plan, Network.from_cfg(plan.cfg, path), history, tensors, path)
    except (SafetensorError, KeyError, ValueError, msgspec.DecodeError) as error:
        raise _damaged(path) from error


def _digest(plan: str, tensors: dict[str, Tensor]) -> str:
    summed = hashlib.sha256(plan.encode())
    for name in sorted(tensors):
        summed.update(name.encode())
        summed.update(tensors[name].numpy().data)
    return summed.hexdigest()


def _from_format_1(plan: Plan) -> Plan:
    """Its runs keep their rates and pictures' sizes. Its loss was over slots, so that takes our weights."""
    recipe = replace(
        plan.recipe,
        bias_rate=1,
        falling_share=1,
        second_moment_decay=0.999,
        cropping=0,
        stretch=0,
        saturation=0,
        hue_degrees=0,
        object_weight=Recipe.object_weight,
        focus=Recipe.focus,
    )
    return msgspec.structs.replace(plan, recipe=recipe)


def _damaged(path: Path) -> AnchorkitError:
    return AnchorkitError(
        "this is not a whole checkpoint", "Copy it again, or start anew with --overwrite.", path
    )
