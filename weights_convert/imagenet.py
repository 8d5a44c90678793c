"""ImageNet's ResNets come under torchvision's key names, from Hugging Face or a local file."""

from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.config.schema import Config
from ugpl.formats.tensors import Weights
from ugpl.models.registry import SPECS, checkpoint_of
from weights_convert import formats, hub
from weights_convert.checkpoints import as_one_of, readings


def read_imagenet(source: str, config: Config, backend: Backend) -> Weights:
    """Read every tensor of the run's ResNet, without the classifier and the batch counters."""
    expected = readings(checkpoint_of(SPECS["resnet"], config, {}), backend)
    return as_one_of(
        expected, formats.read(hub.locate(source, "--imagenet"))[0], Path(source)
    ).weights
