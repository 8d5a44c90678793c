"""Under msrun there is one process for each device."""

import os
from collections.abc import Callable, Sequence

import mindspore as ms
import numpy as np
from mindspore import Parameter, ParameterTuple, Tensor, communication, ops
from mindspore.ops.auto_generate import SplitWithSize

from ms_impl.runtime import COMPILER, compile_graph, to_numpy
from ugpl.backends.ranks import PATIENCE_SECONDS, ProcessGroup

CONNECT_SECONDS = 1800  # ranks may take unequal times to check the data and to compile
AIV_SECONDS = 1091  # the longest wait that HCCL's AIV mode allows


def join(device: str) -> tuple[str, ProcessGroup]:
    """Join the job, and return this rank's device and group.

    In msrun's scheduler it never returns.
    """
    if os.environ["MS_ROLE"] == "MS_WORKER":
        # A worker's limit on a CPU exchange. The scheduler keeps its own, to notice dead ranks.
        os.environ.setdefault("MS_NODE_TIMEOUT", str(PATIENCE_SECONDS))
        in_aiv_mode = os.environ.get("HCCL_OP_EXPANSION_MODE") == "AIV"
        os.environ.setdefault(
            "HCCL_EXEC_TIMEOUT", str(AIV_SECONDS if in_aiv_mode else PATIENCE_SECONDS)
        )
        os.environ.setdefault("HCCL_CONNECT_TIMEOUT", str(CONNECT_SECONDS))
    communication.init()
    all_reduce = ops.AllReduce()

    @ms.jit(fullgraph=True, backend=COMPILER)
    def total(values: Tensor) -> Tensor:
        return all_reduce(values)

    def add_up(values: np.ndarray) -> np.ndarray:
        return to_numpy(total(Tensor(values)))

    return device, ProcessGroup(communication.get_rank(), communication.get_group_size(), add_up)


def averaged(tensors: Sequence[Tensor], ranks: int) -> tuple[Tensor, ...]:
    """Return each tensor's mean over the ranks, in one exchange."""
    # Primitives and maps, since a loop over tensors' methods takes many times as long to compile.
    each, reshape = ops.Map(), ops.Reshape()
    flat = ops.Concat()(each(reshape, tensors, ((-1,),) * len(tensors)))
    parts = SplitWithSize()(ops.AllReduce()(flat) / ranks, each(ops.Size(), tensors), 0)
    return each(reshape, parts, each(ops.Shape(), tensors))


def averaging(live: Sequence[Parameter], ranks: int) -> Callable[[], object]:
    """Return a function that sets these tensors to their means over the ranks."""
    parameters = ParameterTuple(live)

    def average() -> None:
        ops.Map()(ops.Assign(), parameters, averaged(parameters, ranks))

    return compile_graph(average, True)
