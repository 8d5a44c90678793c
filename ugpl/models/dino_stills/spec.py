"""This is the spec of `dino`'s head in pre-training."""

from dataclasses import replace

from ugpl.models.dino import spec as dino
from ugpl.models.dino_stills.task import DinoStillsTask
from ugpl.models.spec import Spec, Step

SPEC = Spec(
    kind="dino_stills",
    role="pretrain",
    network=dino.SPEC.network,
    whole=dino.SPEC.whole,
    task=DinoStillsTask,
    steps={"still": Step("objectives.dino.still_loss", dino.VIEW)},
    schedules={"dino": replace(dino.SCHEDULE, steps=1000)},
    draw=dino.draw,
)
