"""`detector train`: the loop, its log, and the weights in the backup folder."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anchorkit.claims import UnwritableError, lock_file
from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.darknet.mean_ap import Scoring, measure, read_truth
from anchorkit.data import Dataset, require_images
from anchorkit.data.reading import settle_unlabelled
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import keep_copy, write_file
from anchorkit.network import Model, Network, read_network
from anchorkit.network.weights import WeightsFile, pack_weights
from anchorkit.process import gentle_interrupt
from anchorkit.training.options import require_training_extra

if TYPE_CHECKING:
    from anchorkit.training.darknet.schedule import Schedule

_LEAST_BETWEEN_MAPS = 100  # iterations


@dataclass(frozen=True)
class Options:
    """With `scoring`, mAP is measured every `map_epochs`, and the best weights are kept."""

    clear: bool = False
    scoring: Scoring | None = None
    map_epochs: int = 4
    device: str | None = None
    gpu: str | None = None  # its number
    seed: int = 0
    skip_bad: bool = False
    unlabelled: str | None = None


@dataclass
class _Backup:
    """The files that a run leaves, and the curves for its chart."""

    folder: Path
    base: str
    losses: dict[int, float] = field(default_factory=dict)
    maps: dict[int, float] = field(default_factory=dict)
    best_map: float = 0.0
    own: set[Path] = field(default_factory=set)  # the files that hold this run's earlier steps

    def path(self, ending: object) -> Path:
        return self.folder / f"{self.base}_{ending}.weights"

    def claim(self) -> None:
        """Keep out another run of this cfg. Runs of other cfgs may share the folder, as under Darknet."""
        try:
            lock_file(self.path("last"))
        except UnwritableError as error:
            remedy = "Set `backup` in the .data file to a folder that can be written."
            raise AnchorkitError(error.message, remedy, self.folder) from error

    def save(self, model: Model, ending: object) -> None:
        """Save the weights. A file from before this run is copied first, unless the run resumes it."""
        path = self.path(ending)
        if path.exists() and path not in self.own:
            notices.info(f"Kept the earlier {path.name} as {keep_copy(path).name}.")
        self.own.add(path)
        write_file(path, pack_weights(model.weights, model.seen), updates_input=True)
        notices.info(f"Saving weights to {path}")

    def draw(self) -> None:
        from anchorkit.report.charts import darknet_chart

        picture = darknet_chart(self.losses, self.maps)
        for name in ("chart.png", f"chart_{self.base}.png"):
            write_file(Path(name), picture)


def train(
    data: DataFile, cfg: Path, weights: Path | None, options: Options, log: Callable[[str], None]
) -> bool:
    """Train to the cfg's `max_batches`. Returns False after Ctrl-C, which saves the `_last` weights."""
    require_training_extra()
    from anchorkit.training.darknet.pictures import Pictures
    from anchorkit.training.darknet.schedule import Schedule
    from anchorkit.training.darknet.trainer import CfgTrainer
    from anchorkit.training.device import pick_device, seeded
    from anchorkit.training.trainer import DivergedError

    network = read_network(cfg)
    network.require_detector()
    names, schedule, device = (
        data.names(network.classes),
        Schedule(network.sections[0]),
        pick_device(options.device),
    )
    if options.gpu and device.type == "cuda":
        device = pick_device(f"cuda:{options.gpu}")
    elif options.gpu and not options.device:
        notices.warning(f"-gpus or -i asks for GPU {options.gpu}, but there is none.")
    backup, rng = (
        _Backup(data.folder("backup"), cfg.name.partition(".")[0]),
        np.random.default_rng(options.seed),
    )
    backup.claim()
    numbered, latest = (
        data.count("saveweights", 1000 if schedule.iterations < 10_000 else 10_000),
        data.count("savelast", 100),
    )
    trainer = CfgTrainer(_start(network, names, weights, schedule, options.clear, rng), schedule, device)
    training, truth = _datasets(data, names, options)
    if trainer.iteration:
        _take_over(backup, trainer.model(), weights, truth, options.scoring)
    pictures = Pictures(training, network, rng)
    for key, why in (("ema_alpha", "no averaged weights are saved"), ("cutmix", "it is for classifiers")):
        if network.sections[0].flag(key):
            notices.warning(f"{key} is not honoured: {why}.")
    notices.info(f"Training at {network.resize}, on {device}, with {len(training):,} images.")
    log(f"Learning Rate: {schedule.base:g}, Momentum: {schedule.momentum:g}, Decay: {schedule.decay:g}")
    between_maps = max(_LEAST_BETWEEN_MAPS, options.map_epochs * len(training) // schedule.batch)
    next_map, first, started, average = (
        max(schedule.burn_in, trainer.iteration + between_maps),
        trainer.iteration,
        time.monotonic(),
        None,
    )
    try:
        with gentle_interrupt() as stop, seeded(options.seed, device):
            while trainer.iteration < schedule.iterations and not stop.is_set():
                before = time.monotonic()
                if pictures.choose_size(schedule.iterations - trainer.iteration):
                    log(f"\n {pictures.size.width} x {pictures.size.height} ")
                loss, done, now = trainer.step(pictures.draw), trainer.iteration, time.monotonic()
                average = backup.losses[done] = loss if average is None else 0.9 * average + 0.1 * loss
                hours = (schedule.iterations - done) * (now - started) / (done - first) / 3600
                log(
                    f" {done}: {loss:f}, {average:f} avg loss, {schedule.rate(done):f} rate, "
                    f"{now - before:f} seconds, {done * schedule.batch} images, {hours:f} hours left"
                )
                ended = done == schedule.iterations
                routine = ended or done % latest == 0
                if done % numbered == 0:
                    backup.save(trainer.model(), done)
                if routine or stop.is_set():
                    backup.save(trainer.model(), "last")
                if ended:
                    backup.save(trainer.model(), "final")
                if truth and options.scoring and (done >= next_map or ended):
                    _check(trainer.model(), truth, options.scoring, done, backup, log)
                    next_map = done + between_maps
                if routine or stop.is_set():
                    backup.draw()
    except DivergedError:
        remedy = (
            f"Weights saved earlier in {backup.folder} are good. Lower learning_rate, or lengthen burn_in."
        )
        raise AnchorkitError(f"training diverged after iteration {trainer.iteration}", remedy) from None
    return trainer.iteration == schedule.iterations


def _start(
    network: Network,
    names: tuple[str, ...],
    weights: Path | None,
    schedule: "Schedule",
    clear: bool,
    rng: np.random.Generator,
) -> Model:
    """Whole weights from part of the way through the schedule resume it. Any others start it."""
    from anchorkit.training.darknet.trainer import fresh_weights

    arrays, seen = fresh_weights(network, rng), 0
    if weights is not None:
        stored = WeightsFile.read(weights)
        trained = stored.unpack(network, partial=True)
        done = 0 if clear else stored.seen // schedule.batch
        if done and len(trained) == len(arrays) and done < schedule.iterations:
            notices.info(f"Resuming after iteration {done:,}. To start the schedule again, pass -clear.")
            seen = stored.seen
        elif done:
            notices.warning(
                f"These weights have seen {stored.seen:,} images. The schedule starts at iteration 0."
            )
        arrays |= trained
    return Model(network, arrays, names, seen)


def _take_over(
    backup: _Backup, model: Model, weights: Path | None, truth: Dataset | None, scoring: Scoring | None
) -> None:
    """A resumed run updates the `_last` weights that it was given, and has the earlier `_best` to beat."""
    last, best = backup.path("last"), backup.path("best")
    if not (weights and last.exists() and last.samefile(weights)):
        return
    backup.own.add(last)
    if truth and scoring and best.exists():
        with suppress(AnchorkitError):  # another network's file is no rival, and is kept as a copy
            earlier = replace(model, weights=WeightsFile.read(best).unpack(model.network))
            backup.best_map = measure(earlier, truth, scoring)[0]


def _datasets(data: DataFile, names: tuple[str, ...], options: Options) -> tuple[Dataset, Dataset | None]:
    listed = ImageList(data.file("train"), names)
    labelled = settle_unlabelled(listed.dataset(skip_bad=options.skip_bad), options.unlabelled)
    training = listed.with_boxes(require_images(labelled, skip_bad=options.skip_bad))
    if not options.scoring:
        return training, None
    if not data.text("valid", ""):
        notices.warning(f"{data.path} has no `valid`, so mAP is measured on the training images.")
    return training, read_truth(
        data,
        names,
        "valid" if data.text("valid", "") else "train",
        skip_bad=options.skip_bad,
        unlabelled=options.unlabelled,
    )


def _check(
    model: Model, truth: Dataset, scoring: Scoring, done: int, backup: _Backup, log: Callable[[str], None]
) -> None:
    backup.maps[done], report = measure(model, truth, scoring)
    log(f"{report}\n\n mean_average_precision (mAP@{scoring.iou:.2f}) = {backup.maps[done]:f} ")
    if backup.maps[done] >= backup.best_map:
        backup.best_map = backup.maps[done]
        log("New best mAP!")
        backup.save(model, "best")
