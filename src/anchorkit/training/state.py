"""All that a run is at one moment, which is what a checkpoint holds."""

from dataclasses import dataclass, field

import msgspec

from anchorkit.models.recipe import Recipe
from anchorkit.training.history import Step
from anchorkit.training.results import Progress
from anchorkit.training.trainer import Trainer

Setting = bool | int | float | str | None


class RunConfig(msgspec.Struct, frozen=True, kw_only=True):
    """What is settled when a run starts."""

    cfg: str
    names: tuple[str, ...]
    recipe: Recipe
    frozen: int  # the number of first layers that do not learn
    pretrained: tuple[int, ...]  # the layers that start trained
    seed: int
    steps: int | None  # The run lasts these steps, or else these seconds.
    seconds: float | None
    data: str  # a digest of the training images' labels
    settings: dict[str, Setting]  # each stored option, with the value that the run took for it
    given: tuple[str, ...]  # those of the settings that the user gave
    replaces_model: bool = False  # whether the folder held an earlier run's model at the start
    notes: tuple[str, ...] = ()  # sentences for the report


@dataclass
class TrainState:
    config: RunConfig
    trainer: Trainer
    history: list[Step] = field(default_factory=list)
    _map50: float | None = None

    @property
    def last(self) -> Step:
        return self.history[-1] if self.history else Step()

    @property
    def finished(self) -> bool:
        return self.last.progress >= 1

    @property
    def images_per_second(self) -> float:
        return self.last.images / self.last.seconds

    def record(self, step: Step) -> None:
        self.history.append(step)
        self._map50 = (step.scores or {}).get("map50", self._map50)

    def progress(self, epoch_images: int) -> Progress:
        last = self.last
        epoch = last.images / epoch_images
        return Progress(
            last.progress, epoch, last.seconds_left, self.images_per_second, sum(last.losses), self._map50
        )
