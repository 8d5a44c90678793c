"""A saliency network in 8-bit integers, calibrated and then checked on the user's own frames."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx import GraphProto
from onnxruntime import quantization

from ugpl.console import say
from ugpl.data import flow
from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.host import cpu_flags
from ugpl.inference.maps import in_batches
from ugpl.inference.prediction import Prepared, prepared
from ugpl.onnx_engine import files
from ugpl.onnx_engine.session import Session, in_float32

SAMPLES = 24  # frames: every third is for the check, and the rest calibrate
LARGEST_CHANGE = 0.15  # of the maps' area
LEAST_AREA = 0.01  # of the frame, so that the noise of an empty map is no ruin
LEAST_GAIN = 1.1
OPERATORS = ["Conv", "Relu", "Add", "MaxPool", "Concat"]


def calibrated(file: Path, clips: list[Clip], side: int) -> Session:
    samples = list(_spread_over(clips, side))
    trial = samples[1::3] or samples
    say("Calibrating int8.")
    session = _quantized(file, [x for number, x in enumerate(samples) if number % 3 != 1])
    (exact, exact_seconds), (rough, seconds) = (
        _timed(x, trial) for x in (in_float32(file), session)
    )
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


def _spread_over(clips: list[Clip], side: int) -> Iterator[Prepared]:
    """Frames at even steps through all the footage."""
    total = sum(clip.length for clip in clips)
    chosen = np.unique(np.linspace(0, total - 1, SAMPLES).astype(int))
    for clip in clips:
        # The last frame's flow is that of the one before it.
        starts = {min(i, max(clip.length - 2, 0)) for i in chosen.tolist() if 0 <= i < clip.length}
        wanted = sorted({*starts, *(i + 1 for i in starts if i + 1 < clip.length)})
        for number, frame, pair in flow.frame_pairs(clip.read(wanted)) if wanted else ():
            if wanted[number] in starts:
                yield prepared(clip, side, wanted[number], frame, pair)
        chosen -= clip.length


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Prepared]) -> None:
        self.feeds = (
            {"frame": frame[None].astype(np.float32), "flow": motion[None].astype(np.float32)}
            for _, (frame, motion) in samples
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def _quantized(file: Path, samples: list[Prepared]) -> Session:
    flags = cpu_flags()
    with TemporaryDirectory() as scratch:
        plain, result = Path(scratch, "plain.onnx"), Path(scratch, "int8.onnx")
        quantization.quant_pre_process(file, plain, skip_symbolic_shape=True)
        quantization.quantize_static(
            plain,
            result,
            _Reader(samples),
            op_types_to_quantize=OPERATORS,
            nodes_to_exclude=_delicate(files.read(plain).graph),
            per_channel=True,
            # Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights overflow.
            reduce_range="avx2" in flags and "vnni" not in flags,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return Session(result.read_bytes())


def _delicate(graph: GraphProto) -> list[str]:
    """CRM's gates and the logit, which cost little and whose errors scale whole maps."""
    return [
        node.name
        for node in graph.node
        if "/logit/" in node.name or ("/crm/" in node.name and "/reduce/" not in node.name)
    ]


def _timed(session: Session, samples: list[Prepared]) -> tuple[np.ndarray, float]:
    """The maps, and the seconds that they took after the first, which warms up."""
    list(in_batches(session.predict, samples[:1]))
    started = time.perf_counter()
    maps = np.stack([x for _, x in in_batches(session.predict, samples)])
    return maps, time.perf_counter() - started
