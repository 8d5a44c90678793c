"""Running an exported network."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from ugpl.backend import Batch
from ugpl.inference.maps import BATCH
from ugpl.onnx_engine import files, winograd
from ugpl.threads import CORES


class Session:
    """A batch's images run side by side, so that no core waits for another at each layer."""

    def __init__(self, model: bytes) -> None:
        self.lanes = min(CORES, BATCH)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES - self.lanes + 1  # each lane counts as the one
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # flow needs them
        self.inner = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, inputs: Batch) -> np.ndarray:
        """On one image."""
        # An export has dropped any input that its network does not read.
        read = {x.name: inputs[x.name].astype(np.float32) for x in self.inner.get_inputs()}
        return self.inner.run(None, read)[0]

    def predict(self, frame: np.ndarray, flow: np.ndarray) -> np.ndarray:
        singles = ({"frame": x[None], "flow": y[None]} for x, y in zip(frame, flow, strict=True))
        with ThreadPoolExecutor(self.lanes) as pool:
            return np.concatenate(list(pool.map(self.run, singles)))


def in_float32(file: Path) -> Session:
    model = files.read(file)
    winograd.rewrite(model)
    content = model.SerializeToString()
    del model  # or it would add to the peak of memory
    return Session(content)
