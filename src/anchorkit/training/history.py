"""The record of each step, and its log: a CSV file and, if asked, TensorBoard's."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from anchorkit.runs import RunFolder

Scores = dict[str, float]


class Step(NamedTuple):
    """Where a run stands after one step. A checkpoint stores these by position."""

    progress: float = 0  # the share of the schedule that is done
    images: int = 0
    seconds: float = 0  # spent on steps so far, without checks
    seconds_left: float = 0
    losses: tuple[float, ...] = ()
    scores: Scores | None = None


@contextmanager
def step_log(
    folder: RunFolder,
    earlier: Sequence[Step],
    *,
    terms: Sequence[str],
    score_names: Sequence[str],
    epoch_images: int,
    tensorboard: bool,
) -> Iterator[Callable[[int, Step], None]]:
    """Give a function that logs a step under its number. The CSV starts again with the `earlier` steps."""
    with ExitStack() as stack:
        table = csv.writer(stack.enter_context(folder.open_metrics()), lineterminator="\n")
        table.writerow(["step", "epoch", "seconds", *(f"{term}_loss" for term in terms), *score_names])
        board = None

        def log(number: int, step: Step) -> None:
            scores = step.scores or {}
            row = [number, f"{step.images / epoch_images:.3f}", f"{step.seconds:.1f}"]
            row += [f"{loss:.5g}" for loss in step.losses]
            table.writerow(row + [f"{scores[name]:.4f}" if name in scores else "" for name in score_names])
            if board:
                losses = {f"loss/{term}": loss for term, loss in zip(terms, step.losses, strict=True)}
                for name, value in (losses | scores).items():
                    board.add_scalar(name, value, number)

        for number, step in enumerate(earlier, 1):
            log(number, step)
        if tensorboard:  # its files still hold the earlier steps
            from torch.utils.tensorboard import SummaryWriter

            board = stack.enter_context(
                SummaryWriter(folder.tensorboard, purge_step=len(earlier) + 1, flush_secs=10)
            )
        yield log
