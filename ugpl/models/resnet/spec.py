"""This is the spec of a bare ResNet."""

from ugpl.models.spec import Spec

SPEC = Spec(kind="resnet", role="resnet", network="networks.resnet.ResNet")
