"""Under torchrun there is one process for each device."""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta

import numpy as np
import torch
from torch import Tensor, distributed

from torch_ref.devices import select_device
from ugpl.backends.ranks import PATIENCE_SECONDS, ProcessGroup


def join(device: str) -> tuple[str, ProcessGroup]:
    """Join the job, and return this rank's device and process group."""
    if device != "cpu":
        device = select_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    atexit.register(distributed.destroy_process_group)
    # Ranks wait for one another on the hosts: unlike NCCL, Gloo sees at once when a peer dies.
    hosts = distributed.new_group(backend="gloo", timeout=timedelta(seconds=PATIENCE_SECONDS))

    def add_up(values: np.ndarray) -> np.ndarray:
        total = torch.tensor(values)
        distributed.all_reduce(total, group=hosts)
        return total.numpy()

    return device, ProcessGroup(distributed.get_rank(), distributed.get_world_size(), add_up)


def averaged(tensors: Sequence[Tensor], ranks: int) -> tuple[Tensor, ...]:
    """Return each tensor's mean over the ranks, in one exchange."""
    flat = torch.cat([x.reshape(-1) for x in tensors])
    distributed.all_reduce(flat)
    parts = (flat / ranks).split([x.numel() for x in tensors])
    return tuple(part.reshape(x.shape) for part, x in zip(parts, tensors, strict=True))


def averaging(live: Sequence[Tensor], ranks: int) -> Callable[[], object]:
    """Return a function that sets these tensors to their means over the ranks."""

    def average() -> None:
        for tensor, mean in zip(live, averaged(live, ranks), strict=True):
            tensor.copy_(mean)

    return average
