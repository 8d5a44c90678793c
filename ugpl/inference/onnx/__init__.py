"""Prediction on a CPU by onnxruntime, with neither framework. It needs the `onnx` extra."""

import os

# Its wheels report to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
