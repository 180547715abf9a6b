"""A run's losses and scores as they come: a CSV file and, if asked, TensorBoard's."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from anchorkit.training.loop import Step


@contextmanager
def journal(
    path: Path,
    board: Path | None,
    terms: Sequence[str],
    scores: Sequence[str],
    epoch: int,
    earlier: Sequence[Step],
) -> Iterator[Callable[[int, Step], None]]:
    """Gives a function of a step's number and record. The CSV starts again from the `earlier` steps."""
    with ExitStack() as stack:
        table = csv.writer(stack.enter_context(path.open("w", buffering=1, newline="")), lineterminator="\n")
        table.writerow(["step", "epoch", "seconds", *(f"{term}_loss" for term in terms), *scores])
        writer = None
        if board:
            from torch.utils.tensorboard import SummaryWriter

            writer = stack.enter_context(SummaryWriter(board, purge_step=len(earlier) + 1, flush_secs=10))

        def row(number: int, step: Step) -> None:
            found = (
                f"{step.scores[name]:.4f}" if step.scores and name in step.scores else "" for name in scores
            )
            losses = (f"{loss:.5g}" for loss in step.losses)
            table.writerow([number, f"{step.images / epoch:.3f}", f"{step.seconds:.1f}", *losses, *found])

        def record(number: int, step: Step) -> None:
            row(number, step)
            if writer:
                losses = {f"loss/{term}": loss for term, loss in zip(terms, step.losses, strict=True)}
                for name, value in (losses | (step.scores or {})).items():
                    writer.add_scalar(name, value, number)

        for number, step in enumerate(earlier, 1):
            row(number, step)
        yield record
