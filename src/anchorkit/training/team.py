"""The processes that train together under `torchrun`; usually there is one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from anchorkit.errors import notices


@dataclass(frozen=True)
class Team:
    """Only the leader validates, writes files and speaks."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def total(self, values: Sequence[float]) -> list[float]:
        """Each value summed over the team. Every member must call it at the same point."""
        if self.size == 1:
            return list(values)
        distributed.all_reduce(sums := torch.tensor(values, dtype=torch.float64, device=self.device))
        return sums.tolist()


def team_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    """Join the team that the environment describes. Each member on CUDA takes its own GPU."""
    if team_size() == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    team = Team(device, distributed.get_rank(), distributed.get_world_size())
    notices.addFilter(quiet := lambda record: team.leads)
    try:
        yield team
    finally:
        notices.removeFilter(quiet)
        distributed.destroy_process_group()
