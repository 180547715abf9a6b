"""One run from start to end, for detectors and classifiers alike."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

import torch

from anchorkit.errors import AnchorkitError, counted, notices
from anchorkit.files import MEGABYTE
from anchorkit.models import load_model
from anchorkit.process import gentle_interrupt, ordered_map
from anchorkit.runs import RunFolder
from anchorkit.training.checkpoint import find_checkpoint, to_checkpoint
from anchorkit.training.clock import Clock, deadline_for
from anchorkit.training.device import default_workers, pick_device, release_freed_memory, seeded
from anchorkit.training.distributed import process_group
from anchorkit.training.history import Step, step_log
from anchorkit.training.options import RunOptions
from anchorkit.training.results import Progress
from anchorkit.training.state import TrainState
from anchorkit.training.task import Task
from anchorkit.training.trainer import DivergedError


def fit[Opts: RunOptions, R](
    make_task: Callable[[Opts], Task[R]],
    options: Opts,
    folder: RunFolder,
    started: float,
    progress: Callable[[Progress], None] | None,
) -> R:
    """Train in a claimed folder, and return the task's result. The run's time counts from `started`."""
    with ExitStack() as stack:
        group = stack.enter_context(process_group(pick_device(options.device)))

        # Take the run from its checkpoint, or else set up a new one.
        if checkpoint := find_checkpoint(folder) if options.resume else None:
            options = checkpoint.resumed_options(options)
            task = make_task(options)
            state = checkpoint.restore(task.digest, group)
        else:
            task = make_task(options)
            state = task.start(options, group, replaces_model=folder.holds_model)
        config = state.config
        trainer = state.trainer
        if state.finished and folder.holds_model:
            notices.info(f"This run has finished, so nothing in {folder.path} is changed.")
            return task.result(state, load_model(folder.path), folder)

        # Fit the schedule to the number of steps, or to the time that is left.
        batches = task.batches(state, options.cache_mb * MEGABYTE)
        if config.seconds is None:
            clock = Clock(state.last, steps=config.steps or 1)
        else:
            seconds = config.seconds * (1 - state.last.progress)
            clock = Clock(state.last, deadline=deadline_for(seconds, started, task.finishing_seconds(state)))
        jobs = ((step, clock.progress_before(step)) for step in count(trainer.steps))
        workers = default_workers(group.device) if options.workers is None else options.workers
        drawn = ordered_map(lambda job: batches.draw(*job, group.rank, group.size), jobs, workers)

        stop = stack.enter_context(gentle_interrupt())
        stack.enter_context(seeded(config.seed, group.device))
        if group.is_rank_zero:
            folder.begin_writing()
            with clock.saving():
                folder.write_checkpoint(to_checkpoint(state))
            log = stack.enter_context(
                step_log(
                    folder,
                    state.history,
                    terms=trainer.loss.terms,
                    score_names=task.score_names,
                    epoch_images=task.images,
                    tensorboard=options.tensorboard,
                )
            )

        ending = state.finished
        largest = 0
        with _saving_on_failure(task, state, folder):
            while not ending:
                # Dropout and drop path draw from PyTorch's generator, so a resumed run must reseed it alike.
                torch.manual_seed(hash((config.seed, trainer.steps, group.rank)))
                drop_path = batches.augmentation_at(trainer.steps).drop_path
                with clock.stepping():
                    pixels, targets = next(drawn)
                    if pixels.size > largest:
                        largest = pixels.size
                        release_freed_memory()
                    losses = trainer.step(pixels, targets, clock.progress, drop_path)

                # The processes go by rank zero's clock, and all stop if any of them has had a signal.
                own_progress = clock.progress_after(trainer.steps) if group.is_rank_zero else 0
                clock.progress, signals = group.total([own_progress, stop.is_set()])
                ending = clock.progress >= 1 or signals > 0

                scores = None
                if group.is_rank_zero and clock.check_is_due and not ending:
                    with clock.checking():
                        scores = task.check(state)
                step = Step(
                    clock.progress, trainer.seen, clock.step_seconds, clock.seconds_left, losses, scores
                )
                state.record(step)

                if group.is_rank_zero:
                    log(trainer.steps, step)
                    if not state.finished and (ending or clock.save_is_due):
                        with clock.saving():
                            folder.write_checkpoint(to_checkpoint(state))
                    if progress:
                        progress(state.progress(task.images))
            model = task.final_model(trainer.model())

        # The others leave now, so that none of them waits for rank zero's validation.
        group.leave()
        release_freed_memory()
        if not group.is_rank_zero:
            return task.result(state, model, folder)
        home = folder.write_model(model, finished=state.finished, keep_earlier=config.replaces_model)
        if not state.finished:
            notices.warning(f"Interrupted. The model is saved in {home.path}; --resume goes on from here.")
        elif config.seconds and trainer.steps < config.recipe.optimiser.warm_up_steps:
            notices.warning(
                f"--time allowed only {counted(trainer.steps, 'step')}, too few to learn. Give it more."
            )
        result = task.result(state, model, home)
        task.write_files(state, result, home)
        # This checkpoint comes last of all, so that a finished one shows that the folder is whole.
        if state.finished:
            folder.write_checkpoint(to_checkpoint(state))
        return result


@contextmanager
def _saving_on_failure(task: Task[Any], state: TrainState, folder: RunFolder) -> Iterator[None]:
    """Save what has been learnt if the block fails, and explain a divergence."""
    try:
        yield
    except BaseException as error:
        kept = ""
        if state.history and state.trainer.group.is_rank_zero:
            with suppress(DivergedError):
                model = task.final_model(state.trainer.model())
                home = folder.write_model(model, finished=False, keep_earlier=state.config.replaces_model)
                kept = f"The last good weights are in {home.path}. "
        if not isinstance(error, DivergedError):
            raise
        message = f"training diverged at step {len(state.history) + 1}"
        raise AnchorkitError(message, f"{kept}Start again with a lower --learning-rate.") from None
