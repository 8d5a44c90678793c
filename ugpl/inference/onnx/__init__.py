"""onnxruntime predicts on a CPU, with neither framework. This package needs the `onnx` extra."""

import os

# Its wheels report to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
