"""The core opens this mirror through this class."""

from torch_ref import devices, runtime
from ugpl.backends import backend


class Backend(backend.Backend):
    name, package, runtime, devices = "torch", "torch_ref", runtime, devices
