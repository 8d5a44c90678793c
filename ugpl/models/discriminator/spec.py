"""This is the spec of the discriminator."""

from ugpl.models.discriminator.task import DiscriminatorTask
from ugpl.models.spec import MASK, Spec

SPEC = Spec(
    kind="discriminator",
    role="discriminator",
    network="networks.discriminator.Discriminator",
    task=DiscriminatorTask,
    entries={"predict": {"label": MASK}},
)
