"""The core opens this mirror through this class."""

from ms_impl import devices, runtime
from ugpl.backends import backend


class Backend(backend.Backend):
    name, package, runtime, devices = "mindspore", "ms_impl", runtime, devices
    compiled = True
