"""A session runs an exported network in onnxruntime. It is a predictor like any other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from ugpl.models.task import BATCH, Arrays, padded_pieces
from ugpl.system.threads import CORES


class Session:
    """A batch's images run side by side, so that no core waits for another at each layer."""

    def __init__(self, file: Path, batch: int = BATCH) -> None:
        self.lanes = min(CORES, batch)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES - self.lanes + 1  # each lane counts as the one
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # flow needs them
        self.inner = onnxruntime.InferenceSession(
            file.read_bytes(), options, ["CPUExecutionProvider"]
        )
        self.names = [x.name for x in self.inner.get_inputs()]  # without any that is not read
        self.size = self.inner.get_inputs()[0].shape[0]  # of the file's own batch

    def __call__(self, **batch: np.ndarray) -> np.ndarray:
        pieces = padded_pieces({name: batch[name] for name in self.names}, self.size)
        with ThreadPoolExecutor(self.lanes) as pool:
            maps = pool.map(lambda x: self.inner.run(None, x)[0], pieces)
            return np.concatenate(list(maps))[: len(batch[self.names[0]])]

    def feed(self, sample: Arrays) -> Arrays:
        """Return one sample as the file takes it."""
        return next(padded_pieces({name: sample[name][None] for name in self.names}, self.size))
