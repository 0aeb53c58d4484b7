"""The processes that train: one, or those that torchrun started. They exchange summaries, and keep checkpoints."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import distributed
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel

from bfr_core.settings import TrainingSettings
from bfr_core.store.storage import Arrays, Location
from bfr_training.devices import CPU, repeatable_device
from bfr_training.threads import in_threads

T = TypeVar("T")
Map = Callable[[Callable[[str], Any], Iterable[str]], Iterable[Any]]  # as `map`, or a thread pool's
LONGEST_WAIT = timedelta(hours=6)
ITEMS_PER_EXCHANGE = 32


@dataclass(frozen=True)
class Workers:
    device: torch.device
    checkpoints: Location | None = None
    rank: int = 0
    count: int = 1
    gradient_group: distributed.ProcessGroup | None = None  # only under torchrun

    def my_part(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.count]

    def wait(self) -> None:
        if self.count > 1:
            distributed.barrier()

    def total(self, count: int) -> int:
        """The sum of every process's count."""
        return sum(self._gathered(count))

    def exchanged(self, work: Callable[[str], T], own_items: Sequence[str]) -> Iterator[T]:
        """What `work` gives for every process's own items, a few at a time. Every process must take them all."""
        for first in range(0, max(self._gathered(len(own_items))), ITEMS_PER_EXCHANGE):
            for results in self._gathered(in_threads(work, own_items[first : first + ITEMS_PER_EXCHANGE])):
                yield from results

    def _gathered(self, own: T) -> list[T]:
        """Every process's value, by rank."""
        values = [own] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, own)
        return values

    def replicated(self, model: Module) -> Module:
        """The model, such that a backward pass leaves in it the mean of every process's gradients."""
        if self.gradient_group is None:
            return model
        return DistributedDataParallel(model, process_group=self.gradient_group)

    def results(self, tasks: Mapping[str, Callable[[], Arrays]], each: Map = map) -> dict[str, Arrays]:
        """What each task returns, by name. Each is done by one process, through `each`, and not again after a kill."""
        if self.checkpoints is None:
            return dict(zip(tasks, each(lambda name: tasks[name](), tasks), strict=True))
        files = {name: self.checkpoints / f"{name}.npz" for name in tasks}
        to_do = [name for name in self.my_part(list(tasks)) if not files[name].exists()]
        list(each(lambda name: files[name].write_arrays(tasks[name]()), to_do))
        self.wait()
        return {name: file.read_arrays() for name, file in files.items()}


ALONE = Workers(CPU)


@contextmanager
def joined_workers(settings: TrainingSettings, checkpoints: Location) -> Iterator[Workers]:
    with repeatable_device(settings) as device:
        if not distributed.is_torchelastic_launched():
            yield Workers(device, checkpoints)
            return
        distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
        try:
            workers = Workers(device, checkpoints, distributed.get_rank(), distributed.get_world_size())
            yield replace(workers, gradient_group=_gradient_group(workers))
        finally:
            distributed.destroy_process_group()


def _gradient_group(workers: Workers) -> distributed.ProcessGroup | None:
    """On NCCL if every process has a GPU of its own, since NCCL refuses two on one. Else on gloo, as all the rest."""
    has_own_gpu = workers.device.type == "cuda" and workers.device.index == int(os.environ["LOCAL_RANK"])
    if workers.total(int(has_own_gpu)) < workers.count:
        return distributed.group.WORLD
    torch.cuda.set_device(workers.device)
    return cast(distributed.ProcessGroup, distributed.new_group(backend="nccl", timeout=LONGEST_WAIT))
