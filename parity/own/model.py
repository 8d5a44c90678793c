"""A model is a user's checkpoint, with the real inputs that both sides run it on."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ugpl.config.schema import TRAINED_STAGES, Config
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.tensors import Weights
from ugpl.models.initial import moved
from ugpl.models.registry import SPECS, checkpoint_spec, preset
from ugpl.models.spec import PICTURE, Inputs
from ugpl.models.task import Arrays

# These have no stage of their own, and train as a part of this one.
TRAINED_WITHIN = {"discriminator": "saliency", "resnet": "pretrain"}


@dataclass(frozen=True)
class Model:
    checkpoint: Checkpoint  # with the weights of any trunk
    inputs: Arrays  # of `predict`, at the network's real size
    batches: list[tuple[str, Arrays]]  # each with the name of its step

    @property
    def stage(self) -> str:
        return TRAINED_WITHIN.get(self.checkpoint.network, self.checkpoint.network)

    @property
    def weights(self) -> dict[str, Weights]:
        return {self.checkpoint.network: self.checkpoint.weights}

    @cached_property
    def config(self) -> Config:
        own = self.checkpoint
        kinds = {own.network: own.kind} if own.network in TRAINED_STAGES else {}
        usual = preset(own.model, own.recipe, **kinds)
        return replace(usual, architecture=own.architecture, method=own.method)

    @property
    def predicting(self) -> Checkpoint:
        """Return the checkpoint as it predicts. A pre-trained head does so as a finished one."""
        whole = checkpoint_spec(self.checkpoint).whole
        spec = next((x for x in SPECS.values() if whole and x.whole == whole and x.entries), None)
        own = self.checkpoint
        return replace(own, network=spec.role, kind=spec.kind) if spec else own

    @property
    def input_types(self) -> Inputs:
        """A network without entry points takes one picture."""
        return checkpoint_spec(self.predicting).entries.get("predict", {"frame": PICTURE})

    def describe(self) -> dict[str, str]:
        """Say which checkpoint this is, and the sizes that it ran at, for the report."""

        def size(arrays: Arrays) -> str:
            batch, _, *sides = max((x.shape for x in arrays.values() if x.ndim == 4), key=max)
            return f"{batch} images of {'x'.join(map(str, sides))}"

        own, digest = self.checkpoint, hashlib.sha256()
        for name in sorted(own.weights):
            digest.update(own.weights[name].tobytes())
        return {
            "network": f"{own.network} ({own.kind}) of {own.model}",
            "tensors' digest": digest.hexdigest()[:16],
            "eval": f"on {size(self.inputs)}",
            "training": f"for {len(self.batches)} steps on {size(self.batches[0][1])}",
        }

    def packed(self) -> Arrays:
        """Return the whole model as named arrays, with no path among them."""
        own, steps = self.checkpoint, [name for name, _ in self.batches]
        text = json.dumps([json.dumps(own.description()), steps])
        parts = {"weights": own.weights, "trunk": own.trunk.weights if own.trunk else {}}
        parts |= {"inputs": self.inputs} | {f"{n}": x for n, (_, x) in enumerate(self.batches)}
        arrays = {f"model/{part}/{k}": x for part in parts for k, x in parts[part].items()}
        return arrays | {"model": np.frombuffer(text.encode(), np.uint8)}

    @staticmethod
    def unpacked(arrays: Arrays, path: Path) -> "Model":
        def part(name: object) -> Arrays:
            return moved(arrays, f"model/{name}/", "")

        metadata, steps = json.loads(arrays["model"].tobytes())
        own = Checkpoint.described(metadata, path)
        trunk = own.trunk and replace(own.trunk, weights=part("trunk"))
        batches = [(name, part(n)) for n, name in enumerate(steps)]
        return Model(replace(own, weights=part("weights"), trunk=trunk), part("inputs"), batches)
