"""This trains one stage's networks, from the start or from the last saved step."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from ugpl.backends.backend import Backend
from ugpl.backends.predictor import predictors_of, trunk_predictor
from ugpl.backends.ranks import MIN_SHARE
from ugpl.backends.trainer import Trainer
from ugpl.data.cache import Cache
from ugpl.data.clips import Clip, Frame
from ugpl.data.digests import aliases
from ugpl.data.labels import Labels
from ugpl.errors import UgplError
from ugpl.evaluation.scores import Score, Scores
from ugpl.formats import checkpoint
from ugpl.formats.checkpoint import OPTIMIZER, Checkpoint, Trained, all_seen
from ugpl.formats.log import VALIDATION, read_rows
from ugpl.formats.tensors import Weights
from ugpl.inference.labelling import labelling
from ugpl.inference.maps import write_maps
from ugpl.models.initial import initial_weights
from ugpl.models.registry import checkpoint_of, stage_spec, task_of
from ugpl.models.sampling import TrainingSet
from ugpl.models.spec import Spec
from ugpl.models.task import Task
from ugpl.system.console import say
from ugpl.system.host import installed
from ugpl.training.batches import Batches
from ugpl.training.loop import Loop
from ugpl.training.metrics import logging
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import RunFolder
from ugpl.training.starts import Starts, sources_of
from ugpl.training.state import Progress, SavedState
from ugpl.training.validation import validation


class Training:
    """It trains and runs the stages' networks. No withheld or validation mask reaches a trainer."""

    def __init__(
        self, backend: Backend, run: RunFolder, data: TrainingData, starts: Starts
    ) -> None:
        self.backend, self.run, self.config, self.starts = backend, run, run.config, starts.weights
        own = data.seen(self.config.every)
        self.seen = {x: all_seen(own, starts.seen.get(x, {})) for x in ("labeler", "saliency")}
        if stage_spec(self.config, "labeler").shipped:  # others may have its data, encoded anew
            thinned = (clip.thinned(self.config.every) for clip in data.train)
            known = ({x: list(clip.masks)} for clip in thinned for x in aliases(clip))
            self.seen["labeler"] = all_seen(self.seen["labeler"], *known)
        self.group, self.stills, self.flow = backend.group, data.stills, data.flow
        self.clips = [clip.thinned(self.config.every) for clip in data.train]
        self.trunk, self.history = starts.trunk, starts.history

    def load(self, network: str) -> Checkpoint:
        saved = checkpoint.load(self.run.checkpoint(network), network)
        return replace(saved, trunk=saved.trunk and self.trunk)

    def write_labels(self, supplied: Mapping[str, Labels]) -> None:
        """Label every training frame, from the supplied labels or else with the run's labeler."""
        self.backend.release()
        own = None if supplied else labelling(self.backend, self.load("labeler"))
        labels_of = own or (lambda clip: supplied[clip.name].of(clip))
        write_maps("labels", self.clips, self.run.labels, labels_of, self.group)

    def write_maps(self, clips: list[Clip]) -> None:
        self.backend.release()
        network = self.load("saliency")
        maps_of = partial(task_of(network).run, predictors_of(self.backend, network))
        write_maps("maps", clips, self.run.maps, maps_of, self.group)

    def train(self, stage: str, validated: Sequence[Clip] = ()) -> None:
        """The `validated` clips are scored now and then, for the log and for the history."""
        run, specs = self.run, stage_spec(self.config, stage).with_adversary
        described = {role: self._described(x, stage) for role, x in specs.items()}
        state = SavedState(run.state, stage, described)
        if all(run.checkpoint(role).exists() for role in specs):
            say(f"{stage}: finished already.")
        else:
            if getattr(self.config, stage).steps == 0:  # it comes trained
                weights = self._initial_weights(stage)
                done = {k: replace(x, history=x.history[:-1]) for k, x in described.items()}
            else:
                weights, progress = self._fit(stage, state, list(validated))
                ending = {"steps": progress.step, "batch": progress.batch, "finished": True}
                done = {role: x.with_last(**ending) for role, x in described.items()}
                done[stage] = done[stage].with_last(scores=self._last_scores(validated, stage))
            for role in weights if self.group.is_main else ():
                replace(done[role], weights=weights[role]).save(run.checkpoint(role))
        if self.group.is_main:
            state.clear()
        self.group.wait()

    def record_scores(self, stage: str, scores: Scores) -> None:
        """Put the scores on all validation frames in a checkpoint, in place of those on a few."""
        saved = checkpoint.load(file := self.run.checkpoint(stage), stage)
        stated = {"on": list(scores.datasets)} | Score.as_json(scores)
        if saved.history and saved.history[-1].scores != stated:
            saved.with_last(scores=stated).save(file)

    def _described(self, spec: Spec, stage: str) -> Checkpoint:
        clips = [] if stage == "pretrain" else self.clips
        names: dict[str, list[str]] = {}
        for clip in clips:
            names.setdefault(clip.dataset, []).append(clip.name)
        uses_stills = stage == "pretrain" or spec.whole or self.config.method.still_steps
        now = Trained(
            stage,
            installed(["ugpl"]).get("ugpl", "unknown"),
            getattr(self.config, stage).batch,
            names,
            masks=sum(len(clip.masks) for clip in clips),
            stills=len(self.stills) if uses_stills else 0,
        )
        return replace(
            checkpoint_of(spec, self.config, {}, self.flow),
            seen=self.seen.get(spec.role, {}),
            trunk=self.trunk if spec.whole else None,
            history=(*self._earlier(spec), now),
        )

    def _earlier(self, spec: Spec) -> tuple[Trained, ...]:
        """Return the history of the weights that a network starts from."""
        if spec.role in self.history:
            return self.history[spec.role]
        pretrained = self.stills and self.run.checkpoint("pretrain").exists()
        own = {"pretrain": self.load("pretrain").history} if pretrained else {}
        sources = sources_of(self.config, {**self.history, **own})
        return next((sources[x.source] for x in spec.starts[::-1] if x.source in sources), ())

    def _last_scores(self, validated: Sequence[Clip], stage: str) -> dict:
        rows = [x for x in read_rows(self.run.metrics) if x["stage"] == stage][-1:]
        scores = {name: x[key] for x in rows for key, name in VALIDATION.items() if key in x}
        frames = sum(1 if stage == "labeler" else len(x.masks) for x in validated)
        datasets = list(dict.fromkeys(x.dataset for x in validated))
        return {"on": datasets} | scores | {"frames": frames} if scores else {}

    def _fit(
        self, stage: str, state: SavedState, validated: list[Clip]
    ) -> tuple[dict[str, Weights], Progress]:
        run, group = self.run, self.group
        progress = self._progress(stage, state)
        config = replace(
            self.config, **{stage: replace(getattr(self.config, stage), batch=progress.batch)}
        )
        clips = [part for clip in self.clips for part in clip.by_object()]
        data = TrainingSet(config, clips, self.stills, Cache(run.cache), run.labels)
        batches = Batches(stage, data, group)
        self._fill_cache(batches.task, data)
        self.backend.release()
        weights = state.tensors() if progress.step else self._initial_weights(stage)
        trainer = Trainer(self.backend, config, stage, weights)
        if progress.step:
            trainer.load_optimizer_state(state.tensors(OPTIMIZER))
        if progress.scaler and self.backend.arithmetic.scales_loss:
            trainer.load_scaler_state({k: np.array(x, "f4") for k, x in progress.scaler.items()})
        group.wait()
        log = logging(run.metrics, run.events, stage, progress.step)
        loop = Loop(trainer, batches, config, group, state, progress)
        if validated and group.is_main:
            loop.validate = validation(self.backend, state.described[stage], validated)
        with log if group.is_main else nullcontext(lambda row: None) as write:
            weights = loop.fit(write)
        if group.is_main and run.command == "train":
            state.finish(trainer, progress)
        return weights, progress

    def _fill_cache(self, task: Task, data: TrainingSet) -> None:
        def mine(frames: list[Frame]) -> list[Frame]:
            own = {x.name for x in self.group.share([*{x.name: x for x, _ in frames}.values()])}
            return [x for x in frames if x[0].name in own]

        sizes = self.config.architecture.in_training
        trunk = trunk_predictor(self.backend, sizes, self.trunk) if self.trunk else None
        task.fill_cache(replace(data, trunk=trunk), mine)

    def _progress(self, stage: str, state: SavedState) -> Progress:
        """A stage keeps the batch that it began with, since that sets what each step means."""
        asked, ranks = getattr(self.config, stage).batch, self.group.size
        progress = state.progress() or Progress(self.group.whole_batch(asked))
        if self.group.whole_batch(batch := progress.batch) != batch:
            fitting = (n for n in range(batch // MIN_SHARE, 0, -1) if not batch % n)
            raise UgplError(
                f"The {stage} stage began with batches of {batch}, which {ranks} ranks "
                f"cannot share. Finish it on this many: {', '.join(map(str, fitting))}."
            )
        if progress.step:
            say(f"{stage}: going on from step {progress.step}.")
        if batch != asked:
            say(
                f"{stage}: the batch of {asked} is rounded up to {batch}, "
                f"so that each rank has an equal share of at least {MIN_SHARE} images."
            )
        return progress

    def _initial_weights(self, stage: str) -> dict[str, Weights]:
        config, given = self.config, dict(self.starts)
        if stage != "pretrain" and self.stills and self.run.checkpoint("pretrain").exists():
            given["pretrain"] = self.load("pretrain").weights
        sources = sources_of(config, given)
        return {
            role: given.get(role)
            or initial_weights(
                spec, self.backend.outline(spec, config).shapes, config.seed, sources
            )
            for role, spec in stage_spec(config, stage).with_adversary.items()
        }
