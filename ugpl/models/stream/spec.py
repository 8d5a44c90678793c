"""This is the spec of pre-training's stream."""

from functools import partial

from ugpl.config.schema import Stage
from ugpl.models.initial import small_after_resnet
from ugpl.models.spec import MASK, PICTURE, Spec, Start, Step
from ugpl.models.stream.task import StreamTask

SPEC = Spec(
    kind="stream",
    role="pretrain",
    network="networks.two_stream.Stream",
    task=StreamTask,
    steps={"still": Step("objectives.stream.still_loss", {"still": PICTURE, "still_mask": MASK})},
    schedules={
        # Neither the paper nor its code gives this length or batch.
        "full": Stage(batch=8, rate=0.01, epochs=60, drops=(30,)),
        "small": Stage(batch=8, rate=0.02, steps=200, cosine=True, warmup=20),
        "tiny": Stage(batch=8, rate=0.05, steps=150, cosine=True, warmup=10),
    },
    starts=(Start("resnet", "", "trunk.resnet."),),
    draw=partial(small_after_resnet, "pretrain"),
)
