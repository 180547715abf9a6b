"""The processes that train together under `torchrun`; usually there is one."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import distributed, nn

from anchorkit.errors import notices


@dataclass(frozen=True)
class ProcessGroup:
    """Only the leader validates, writes files and speaks."""

    device: torch.device
    rank: int = 0
    size: int = 1
    wrappers: dict[nn.Module, nn.Module] = field(default_factory=dict)

    @property
    def is_rank_zero(self) -> bool:
        return self.rank == 0

    def shared(self, net: nn.Module) -> nn.Module:
        """`net`, with its gradients averaged over the group."""
        if self.size > 1 and net not in self.wrappers:
            self.wrappers[net] = nn.parallel.DistributedDataParallel(net)
        return self.wrappers.get(net, net)

    def total(self, values: Sequence[float]) -> list[float]:
        """Each value summed over the group. Every member must call it at the same point."""
        if self.size == 1:
            return list(values)
        distributed.all_reduce(sums := torch.tensor(values, dtype=torch.float64, device=self.device))
        return sums.tolist()

    def disband(self, *, wait: bool = True) -> None:
        """Leave the group after the last step, so that no process waits for the leader's validation."""
        if self.size > 1 and distributed.is_initialized():
            if wait:
                distributed.barrier()
            self.wrappers.clear()  # they keep the group's threads alive, which would abort Python's exit
            gc.collect()
            distributed.destroy_process_group()


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the group that the environment describes. Each member on CUDA takes its own GPU."""
    if world_size() == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    group = ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    notices.addFilter(quiet := lambda record: group.is_rank_zero)
    try:
        yield group
        group.disband()
    finally:
        notices.removeFilter(quiet)
        group.disband(wait=False)
