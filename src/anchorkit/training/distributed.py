"""The processes that train together under `torchrun`. Usually there is only one."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import distributed, nn

from anchorkit.errors import notices
from anchorkit.process import world_size


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among the others. Only rank zero validates, writes files and gives notices."""

    device: torch.device
    rank: int = 0
    size: int = 1
    _wrappers: dict[nn.Module, nn.Module] = field(default_factory=dict)

    @property
    def is_rank_zero(self) -> bool:
        return self.rank == 0

    def synchronised(self, net: nn.Module) -> nn.Module:
        """Return `net`, wrapped so that its gradients are averaged over the processes."""
        if self.size > 1 and net not in self._wrappers:
            self._wrappers[net] = nn.parallel.DistributedDataParallel(net)
        return self._wrappers.get(net, net)

    def total(self, values: Sequence[float]) -> list[float]:
        """Sum each value over the processes. All of them must call this at the same point."""
        if self.size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def leave(self, *, wait: bool = True) -> None:
        """Leave the group, after waiting for the others unless this process has failed."""
        if self.size > 1 and distributed.is_initialized():
            if wait:
                distributed.barrier()
            self._wrappers.clear()  # They keep the group's threads alive, which would abort Python's exit.
            gc.collect()
            distributed.destroy_process_group()


@contextmanager
def process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Join the group that the environment describes. On CUDA, each process takes its own GPU."""
    if world_size() == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    group = ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    notices.addFilter(only_rank_zero := lambda record: group.is_rank_zero)
    try:
        yield group
        group.leave()
    finally:
        notices.removeFilter(only_rank_zero)
        group.leave(wait=False)
