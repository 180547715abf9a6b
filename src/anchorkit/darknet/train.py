"""`detector train`: the loop, its log, and the weights in the backup folder."""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from anchorkit.claims import UnwritableError, lock_file
from anchorkit.darknet.arguments import Arguments, Log
from anchorkit.darknet.data_file import DataFile, ImageList
from anchorkit.darknet.mean_ap import Scoring, measure, read_labels
from anchorkit.data import Dataset, require_images
from anchorkit.data.reading import settle_unlabelled
from anchorkit.errors import AnchorkitError, notices
from anchorkit.files import keep_copy, write_file
from anchorkit.network import Model, Network, read_network
from anchorkit.network.weights import WeightsFile, pack_weights
from anchorkit.process import gentle_interrupt
from anchorkit.training.darknet.schedule import Schedule
from anchorkit.training.options import require_training_extra

_LEAST_BETWEEN_MAPS = 100  # iterations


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

    def take_over(self, model: Model, weights: Path, truth: Dataset | None, scoring: Scoring | None) -> None:
        """Take over the files of an earlier run that this one resumes.

        If the run resumes the `_last` weights, it may update them, and must beat the earlier `_best`.
        """
        last, best = self.path("last"), self.path("best")
        if not (last.exists() and last.samefile(weights)):
            return
        self.own.add(last)
        if truth and scoring and best.exists():
            with suppress(AnchorkitError):  # another network's file cannot be compared, and is kept as a copy
                earlier = replace(model, weights=WeightsFile.read(best).unpack(model.network))
                self.best_map = measure(earlier, truth, scoring)[0]


def detector_train(given: Arguments, log: Log) -> None:
    """Train to the cfg's `max_batches`. Ctrl-C saves the `_last` weights, and exits with 130."""
    flags = given.flags
    gpu = flags["i"] if flags["gpus"] is None else flags["gpus"]
    if "," in str(gpu):
        raise AnchorkitError(f"-gpus {gpu} asks for several GPUs", "Name one.")
    scoring = Scoring(flags["iou_thresh"], flags["thresh"]) if flags["map"] else None
    data = DataFile(given.path(0))
    require_training_extra()
    from anchorkit.training.darknet.pictures import Pictures
    from anchorkit.training.darknet.trainer import CfgTrainer
    from anchorkit.training.device import has_gpu_bfloat16, pick_device, seeded
    from anchorkit.training.trainer import DivergedError

    network = read_network(given.path(1))
    network.require_detector()
    names = data.names(network.classes)
    schedule = Schedule(network.sections[0])
    on_cpu = flags["nogpu"] or str(gpu).startswith("-")
    device = pick_device("cpu" if on_cpu else None)
    if gpu not in (None, "") and not on_cpu:
        if device.type == "cuda":
            device = pick_device(f"cuda:{gpu}")
        else:
            notices.warning(f"-gpus or -i asks for GPU {gpu}, but there is none.")
    backup = _Backup(data.folder("backup"), given.path(1).name.partition(".")[0])
    backup.claim()
    usual_interval = 1000 if schedule.iterations < 10_000 else 10_000
    between_numbered = flags["saveweights"] or data.count("saveweights", usual_interval)
    between_last = data.count("savelast", 100)
    rng = np.random.default_rng(flags["seed"])
    bfloat16 = has_gpu_bfloat16(device) and not flags["fp32"]
    trainer = CfgTrainer(
        _first_model(network, names, schedule, given, rng), schedule, device, bfloat16=bfloat16
    )
    training, truth = _datasets(data, names, given)
    if trainer.iteration:
        backup.take_over(trainer.model(), given.path(2), truth, scoring)
    pictures = Pictures(training, network, rng)
    for key, why in (("ema_alpha", "no averaged weights are saved"), ("cutmix", "it is for classifiers")):
        if network.sections[0].flag(key):
            notices.warning(f"{key} is not honoured: {why}.")
    notices.info(f"Training at {network.resize}, on {device}, with {len(training):,} images.")
    log(f"Learning Rate: {schedule.base:g}, Momentum: {schedule.momentum:g}, Decay: {schedule.decay:g}")

    first = trainer.iteration
    between_maps = max(_LEAST_BETWEEN_MAPS, flags["mAP_epochs"] * len(training) // schedule.batch)
    next_map = max(schedule.burn_in, first + between_maps)
    prepared = pictures.iterations(schedule.iterations - first, schedule, ahead=device.type != "cpu")
    average = None
    started = time.monotonic()
    try:
        with gentle_interrupt() as stop, seeded(flags["seed"], device):
            while trainer.iteration < schedule.iterations and not stop.is_set():
                before = time.monotonic()
                new_size, parts = next(prepared)
                if new_size:
                    log(f"\n {new_size.width} x {new_size.height} ")
                loss = trainer.step(parts)
                done = trainer.iteration
                now = time.monotonic()

                average = loss if average is None else 0.9 * average + 0.1 * loss
                backup.losses[done] = average
                hours = (schedule.iterations - done) * (now - started) / (done - first) / 3600
                log(
                    f" {done}: {loss:f}, {average:f} avg loss, {schedule.rate(done):f} rate, "
                    f"{now - before:f} seconds, {done * schedule.batch} images, {hours:f} hours left"
                )

                ended = done == schedule.iterations
                routine = ended or done % between_last == 0
                if done % between_numbered == 0:
                    backup.save(trainer.model(), done)
                if routine or stop.is_set():
                    backup.save(trainer.model(), "last")
                if ended:
                    backup.save(trainer.model(), "final")
                if truth and scoring and (done >= next_map or ended):
                    score, report = measure(trainer.model(), truth, scoring)
                    log(f"{report}\n\n mean_average_precision (mAP@{scoring.iou:.2f}) = {score:f} ")
                    backup.maps[done] = score
                    next_map = done + between_maps
                    if score >= backup.best_map:
                        backup.best_map = score
                        log("New best mAP!")
                        backup.save(trainer.model(), "best")
                if routine or stop.is_set():
                    backup.draw()
    except DivergedError:
        remedy = (
            f"Weights saved earlier in {backup.folder} are good. Lower learning_rate, or lengthen burn_in."
        )
        raise AnchorkitError(f"training diverged after iteration {trainer.iteration}", remedy) from None
    if trainer.iteration < schedule.iterations:
        sys.exit(130)


def _first_model(
    network: Network, names: tuple[str, ...], schedule: Schedule, given: Arguments, rng: np.random.Generator
) -> Model:
    """Load any WEIGHTS over fresh ones. Whole weights from part of the way through the schedule resume it."""
    from anchorkit.training.darknet.trainer import fresh_weights

    fresh = fresh_weights(network, rng)
    if not given.words[2:]:
        return Model(network, fresh, names)
    stored = WeightsFile.read(given.path(2))
    trained = stored.unpack(network, partial=True)
    seen = 0 if given.flags["clear"] else stored.seen
    done = seen // schedule.batch
    if 0 < done < schedule.iterations and len(trained) == len(fresh):
        notices.info(f"Resuming after iteration {done:,}. To start the schedule again, pass -clear.")
        return Model(network, trained, names, seen)
    if done:
        notices.warning(f"These weights have seen {seen:,} images. The schedule starts at iteration 0.")
    return Model(network, fresh | trained, names)


def _datasets(data: DataFile, names: tuple[str, ...], given: Arguments) -> tuple[Dataset, Dataset | None]:
    """Return the training images and, with `-map`, those on which mAP is measured."""
    skip_bad = given.flags["skip-bad"]
    listed = ImageList(data.file("train"), names)
    labelled = settle_unlabelled(listed.dataset(skip_bad=skip_bad), given.flags["unlabelled"])
    training = listed.with_boxes(require_images(labelled, skip_bad=skip_bad))
    if not given.flags["map"]:
        return training, None
    key = "valid" if data.text("valid", "") else "train"
    if key == "train":
        notices.warning(f"{data.path} has no `valid`, so mAP is measured on the training images.")
    return training, read_labels(data, names, key, given)
