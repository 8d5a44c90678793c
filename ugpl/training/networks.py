"""Training one stage's networks, from the start or from the last saved step."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ugpl import checkpoint
from ugpl.backend import NETWORKS, OPTIMIZER, Backend, Weights
from ugpl.checkpoint import Checkpoint, Seen, all_seen
from ugpl.console import say
from ugpl.data.batches import Batches
from ugpl.data.cache import Cache
from ugpl.data.labels import Labels
from ugpl.errors import UgplError
from ugpl.inference.labelling import write_labels
from ugpl.inference.maps import write_maps
from ugpl.team import MIN_SHARE
from ugpl.training.initial import initial_weights
from ugpl.training.loop import Loop
from ugpl.training.material import Material
from ugpl.training.metrics import logging
from ugpl.training.run_folder import RunFolder
from ugpl.training.state import Progress, SavedState


class Starts(NamedTuple):
    """The weights that were given for any network, and ImageNet's as "resnet"."""

    weights: Mapping[str, Weights]
    seen: Mapping[str, Seen]


class Training:
    """Trains the stages' networks. It holds no withheld mask and no validation clip."""

    def __init__(
        self, backend: Backend, run: RunFolder, material: Material, starts: Starts
    ) -> None:
        self.backend, self.run, self.config, self.starts = backend, run, run.config, starts.weights
        own = material.seen(self.config.every)
        self.seen = {x: all_seen(own, starts.seen.get(x, {})) for x in ("labeler", "saliency")}
        self.team = backend.team
        self.clips = [clip.thinned(self.config.every) for clip in material.train]
        self.stills, self.flow = material.stills, material.flow
        self.cache = Cache(run.cache, self.config.architecture.size)

    def load(self, network: str) -> Checkpoint:
        return checkpoint.load(self.run.checkpoint(network), network)

    def label(self, supplied: Mapping[str, Labels]) -> None:
        if supplied:
            folder = self.run.labels
            write_maps("labels", self.clips, folder, lambda x: supplied[x.name].of(x), self.team)
        else:
            self.backend.release()
            write_labels(self.backend, self.load("labeler"), self.clips, self.run.labels)

    def train(self, stage: str) -> None:
        run, team = self.run, self.team
        state = SavedState(run.state, stage, self._described)
        if all(run.checkpoint(network).exists() for network in NETWORKS[stage]):
            say(f"{stage}: finished already.")
        else:
            weights = self._fit(stage, state)
            for network in weights if team.leads else ():
                self._described(network, weights[network]).save(run.checkpoint(network))
        if team.leads:
            state.clear()
        team.wait()

    def _fit(self, stage: str, state: SavedState) -> dict[str, Weights]:
        run, team = self.run, self.team
        progress = self._progress(stage, state)
        schedule = replace(getattr(self.config, stage), batch=progress.batch)
        config = replace(self.config, **{stage: schedule})
        clips = [part for clip in self.clips for part in clip.by_object()]
        batches = Batches(stage, config, clips, self.stills, self.cache, team)
        if stage == "labeler":
            fill = self.cache.fill_guided if config.method.guided else self.cache.fill_masked
            fill(team.share(clips))
        elif stage == "saliency":
            own = {clip.name for clip in team.share(self.clips)}
            frames = [x for x in batches.labelled + batches.pseudo if x[0].name in own]
            self.cache.fill_with_flow(frames, run.labels)
        self.backend.release()
        weights = state.tensors() if progress.step else self._initial_weights(stage)
        trainer = self.backend.trainer(stage, config, weights)
        if progress.step:
            trainer.load_optimizer_state(state.tensors(OPTIMIZER))
        if progress.scaler and self.backend.arithmetic.scales_loss:
            trainer.load_scaler_state({k: np.array(x, "f4") for k, x in progress.scaler.items()})
        team.wait()
        log = logging(run.metrics, run.events, stage, progress.step)
        with log if team.leads else nullcontext(lambda row: None) as write:
            return Loop(trainer, batches, config, team, state, progress).fit(write)

    def _progress(self, stage: str, state: SavedState) -> Progress:
        """A stage keeps the batch that it began with, since that sets what each step means."""
        asked, ranks = getattr(self.config, stage).batch, self.team.size
        progress = state.progress() or Progress(self.team.whole_batch(asked))
        if self.team.whole_batch(progress.batch) != progress.batch:
            fitting = (
                n for n in range(progress.batch // MIN_SHARE, 0, -1) if not progress.batch % n
            )
            raise UgplError(
                f"The {stage} stage began with batches of {progress.batch}, which {ranks} ranks "
                f"cannot share. Finish it on this many: {', '.join(map(str, fitting))}."
            )
        if progress.step:
            say(f"{stage}: going on from step {progress.step}.")
        if progress.batch != asked:
            say(
                f"{stage}: the batch of {asked} is rounded up to {progress.batch}, "
                f"so that each rank has an equal share of at least {MIN_SHARE} images."
            )
        return progress

    def _described(self, network: str, weights: Weights) -> Checkpoint:
        config, flow = self.config, self.flow if network == "saliency" else None
        return Checkpoint(
            network,
            config.model,
            config.recipe,
            config.architecture,
            config.method,
            flow,
            weights,
            self.seen.get(network, {}),
        )

    def _initial_weights(self, stage: str) -> dict[str, Weights]:
        config = self.config
        pretrained = self.starts.get("pretrain")
        if self.stills and stage != "pretrain":
            pretrained = self.load("pretrain").weights
        return {
            network: self.starts.get(network)
            or initial_weights(
                network,
                self.backend.shapes(network, config.architecture, config.method),
                config.seed,
                self.starts.get("resnet"),
                pretrained,
            )
            for network in NETWORKS[stage]
        }
