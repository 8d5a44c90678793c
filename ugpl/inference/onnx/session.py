"""A session runs an exported network in onnxruntime. It is a predictor like any other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from ugpl.models.task import BATCH, Arrays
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

    def __call__(self, **batch: np.ndarray) -> np.ndarray:
        samples = (dict(zip(batch, x, strict=True)) for x in zip(*batch.values(), strict=True))
        with ThreadPoolExecutor(self.lanes) as pool:
            maps = pool.map(lambda x: self.inner.run(None, self.feed(x))[0], samples)
            return np.concatenate(list(maps))

    def feed(self, sample: Arrays) -> Arrays:
        """Return one sample as the file takes it. An export drops any input that is not read."""
        return {
            x.name: np.asarray(sample[x.name][None], np.float32) for x in self.inner.get_inputs()
        }
