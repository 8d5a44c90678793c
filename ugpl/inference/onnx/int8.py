"""Networks run in 8-bit integers.

Convolutions are calibrated, and then checked, on the user's own frames. A transformer's matrix
products find their ranges as they run.
"""

import logging
import re
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import quantization

from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.inference.onnx import files
from ugpl.inference.onnx.session import Session
from ugpl.models.registry import checkpoint_spec, task_of
from ugpl.models.task import Arrays, Prepared, Task, in_batches
from ugpl.system.console import say
from ugpl.system.host import cpu_flags, has_vnni

SAMPLES = 24  # frames: every third is for the check, and the rest calibrate
LARGEST_CHANGE = 0.15  # of the maps' area
LEAST_AREA = 0.01  # of the frame, so that the noise of an empty map is no ruin
LEAST_GAIN = 1.1
OPERATORS = ["Conv", "Relu", "Add", "MaxPool", "Concat"]


def calibrated(
    file: Path, exact_session: Session, network: Checkpoint, clips: list[Clip]
) -> Session:
    samples = list(_spread_over(clips, task_of(network)))
    trial = samples[1::3] or samples
    say("Calibrating int8.")
    feeds = (exact_session.feed(x) for number, (_, x) in enumerate(samples) if number % 3 != 1)
    session = _quantized(file, feeds, checkpoint_spec(network).stays_float)
    (exact, exact_seconds), (rough, seconds) = (_timed(x, trial) for x in (exact_session, session))
    error = float(np.abs(rough - exact).mean())
    change = error / max(float(np.maximum(rough, exact).mean()), LEAST_AREA)
    distance = (
        f"On {len(trial)} frames, int8's maps are {255 * error:.2f} grey levels from float32's "
        f"on average, which is {change:.1%} of their area"
    )
    if change > LARGEST_CHANGE:
        raise UgplError(f"{distance}. That ruins them, so none was written. Drop --precision int8.")
    gain = exact_seconds / seconds
    verdict = " On this CPU it is no faster: drop --precision int8." * (gain < LEAST_GAIN)
    say(f"{distance}. The network runs at {gain:.1f} times float32's speed.{verdict}")
    return session


def quantize_products(source: Path, target: Path, stays_float: str) -> None:
    """Quantise each matrix product that has weights."""
    model = files.read(source)
    logging.disable(
        logging.WARNING
    )  # its advice on pre-processing, which such a graph needs none of
    try:
        quantization.quantize_dynamic(
            model,
            target,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=[x.name for x in model.graph.node if re.search(stays_float, x.name)],
            per_channel=True,
            reduce_range=_overflows(),
            extra_options={"MatMulConstBOnly": True},
        )
    finally:
        logging.disable(logging.NOTSET)


def _overflows() -> bool:
    """Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights overflow."""
    return "avx2" in cpu_flags() and not has_vnni()


def _spread_over(clips: list[Clip], task: Task) -> Iterator[Prepared]:
    """Yield the inputs of frames at even steps through all the footage."""
    chosen = np.unique(np.linspace(0, sum(clip.length for clip in clips) - 1, SAMPLES).astype(int))
    for clip in clips:
        yield from task.inputs(clip, [i for i in chosen.tolist() if 0 <= i < clip.length])
        chosen -= clip.length


def _quantized(file: Path, feeds: Iterator[Arrays], stays_float: str) -> Session:
    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return next(feeds, None)

    with TemporaryDirectory() as scratch:
        plain, result = Path(scratch, "plain.onnx"), Path(scratch, "int8.onnx")
        quantization.quant_pre_process(file, plain, skip_symbolic_shape=True)
        nodes = [node.name for node in files.read(plain).graph.node]
        quantization.quantize_static(
            plain,
            result,
            Reader(),
            op_types_to_quantize=OPERATORS,
            nodes_to_exclude=[x for x in nodes if re.search(stays_float, x)],
            per_channel=True,
            reduce_range=_overflows(),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return Session(result)


def _timed(session: Session, samples: list[Prepared]) -> tuple[np.ndarray, float]:
    """Return the maps, and the seconds that they took after the first, which warms up."""
    list(in_batches(session, samples[:1]))
    started = time.perf_counter()
    maps = np.stack([x for _, x in in_batches(session, samples)])
    return maps, time.perf_counter() - started
