"""What `train` and `pretrain` share before and after their sessions."""

import hashlib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from anchorkit.errors import AnchorkitError
from anchorkit.files import MEGABYTE
from anchorkit.workflows.duration import parse_duration

if TYPE_CHECKING:
    from anchorkit.training.loop import Step

DEFAULT_TIME = "10m"


class Progress(NamedTuple):
    """What a `progress` function is told after each step."""

    done: float  # from 0 to 1
    epoch: float
    seconds_left: float
    images_per_second: float
    loss: float
    map50: float | None  # at the latest check on validation images


def reporter(progress: Callable[[Progress], None] | None, epoch: int) -> Callable[["Step"], None]:
    map50 = None

    def report(step: "Step") -> None:
        nonlocal map50
        map50 = (step.scores or {}).get("map50", map50)
        if progress:
            speed = step.images / step.seconds
            progress(
                Progress(
                    step.progress, step.images / epoch, step.seconds_left, speed, sum(step.losses), map50
                )
            )

    return report


def require_training_extra(*, tensorboard: bool = False) -> None:
    if missing := [name for name in ("torch", "safetensors", "huggingface_hub") if not find_spec(name)]:
        raise AnchorkitError(
            f"training needs {', '.join(missing)}",
            "Install anchorkit with its train extra: in a clone, run `pip install '.[train]'`.",
        )
    if tensorboard and not find_spec("tensorboard"):
        raise AnchorkitError("TensorBoard is not installed", "Run `pip install tensorboard`.")


def seconds_of(time: str | float | None, epochs: int | None) -> float | None:
    """None for a run that is measured in epochs."""
    if epochs is None:
        return parse_duration(DEFAULT_TIME if time is None else time)
    if time is not None:
        raise AnchorkitError("both a time and a number of epochs are given", "Give --time or --epochs.")
    if epochs < 1:
        raise AnchorkitError(f"epochs is {epochs}", "Give at least 1.")
    return None


def steps_of(epochs: int | None, images: int, batch: int) -> int | None:
    return None if epochs is None else math.ceil(epochs * images / batch)


def cache_bytes(cache_mb: int, workers: int | None) -> int:
    if cache_mb < 0 or not 0 <= (workers or 0) <= 256:
        raise AnchorkitError("the cache or the workers are out of range", "Give from 0; at most 256 workers.")
    return cache_mb * MEGABYTE


def chosen(defaults: Mapping[str, object], **options: object) -> dict[str, object]:
    """Those options that are not at their `defaults`, as JSON holds them."""
    return {
        name: value if isinstance(value, Real) else Path(_text(value)).name.lower()
        for name, value in options.items()
        if value != defaults[name]
    }


def _text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def digest(parts: Iterable[object]) -> str:
    summed = hashlib.sha256()
    for part in parts:
        summed.update(part if isinstance(part, bytes) else ascii(part).encode())
    return summed.hexdigest()
