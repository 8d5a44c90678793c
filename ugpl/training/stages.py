"""The four stages in order. One that is finished already is skipped."""

from collections.abc import Mapping
from pathlib import Path

from ugpl import checkpoint
from ugpl.backend import NETWORKS, Backend, Weights
from ugpl.checkpoint import Checkpoint
from ugpl.config import STAGES
from ugpl.console import say
from ugpl.data.batches import Batches
from ugpl.data.cache import Cache
from ugpl.data.clips import Clip
from ugpl.data.labels import Labels
from ugpl.evaluation.preview import write_preview
from ugpl.evaluation.protocol import score_folder, scored_masks
from ugpl.evaluation.scores import Scores
from ugpl.inference.labelling import write_labels
from ugpl.inference.maps import write_maps
from ugpl.inference.prediction import write_predictions
from ugpl.training.initial import initial_weights
from ugpl.training.loop import fit
from ugpl.training.material import Material
from ugpl.training.reporting import report_run
from ugpl.training.run_folder import RunFolder


def run_stages(
    backend: Backend, run: RunFolder, material: Material, starts: Mapping[str, Weights], until: str
) -> dict[str, Scores]:
    """The scores of "labels" and "maps", where there are masks to score them on.

    `starts` has the weights that were given for any network, and ImageNet's as "resnet".
    """
    config, stages = run.config, STAGES[: STAGES.index(until) + 1]
    training = Training(backend, run, material, starts)
    scores: dict[str, Scores] = {}

    def record(name: str, folder: Path, clips: list[Clip]) -> None:
        scores[name] = score_folder(folder, clips)
        run.add_scores(name, scores[name].as_json())

    if material.stills:
        training.train("pretrain")
    if "labeler" in stages and not material.labels:
        training.train("labeler")
    if "labels" in stages:
        training.label(material.labels)
        if config.every > 1 and (withheld := scored_masks(material.train, config.every)):
            record("labels", run.labels, withheld)
    if "saliency" in stages:
        training.train("saliency")
        backend.release()
        if not material.val:
            say("No sequence is left for validation, so no maps are written. Use `ugpl predict`.")
        write_predictions(backend, training.load("saliency"), material.val, run.maps)
        if scored := scored_masks(material.val):
            record("maps", run.maps, scored)
            write_preview(run.path / "preview.png", run.maps, scored, config.architecture.size)
        if material.scores_on_training:
            say("The maps are scored on sequences that were trained on. List others in val.txt.")
    # A call with an earlier --until leaves the fuller report as it is.
    done = {
        "labels": run.has_maps(run.labels, material.train),
        "saliency": run.checkpoint("saliency").exists(),
    }
    if not any(finished and stage not in stages for stage, finished in done.items()):
        backend.release()
        report_run(backend, run, material, scores)
    return scores


class Training:
    """Trains the stages' networks. It holds no withheld mask and no validation clip."""

    def __init__(
        self, backend: Backend, run: RunFolder, material: Material, starts: Mapping[str, Weights]
    ) -> None:
        self.backend, self.run, self.config, self.starts = backend, run, run.config, starts
        self.clips = [clip.thinned(self.config.every) for clip in material.train]
        self.stills, self.flow = material.stills, material.flow
        self.cache = Cache(run.cache, self.config.architecture.size)

    def load(self, network: str) -> Checkpoint:
        return checkpoint.load(self.run.checkpoint(network), network)

    def label(self, supplied: Mapping[str, Labels]) -> None:
        if supplied:
            write_maps("labels", self.clips, self.run.labels, lambda x: supplied[x.name].of(x))
        else:
            self.backend.release()
            write_labels(self.backend, self.load("labeler"), self.clips, self.run.labels)

    def train(self, stage: str) -> None:
        if all(self.run.checkpoint(network).exists() for network in NETWORKS[stage]):
            say(f"{stage}: finished already.")
            return
        config = self.config
        batches = Batches(stage, config, self.clips, self.stills, self.cache)
        if stage == "labeler":
            self.cache.fill_masked(self.clips)
        elif stage == "saliency":
            self.cache.fill_with_flow(batches.labelled + batches.pseudo, self.run.labels)
        self.backend.release()
        trainer = self.backend.trainer(stage, config, self._initial_weights(stage))
        with self.run.logging(stage) as log:
            fit(trainer, batches, config, log)
        for network, weights in trainer.weights().items():
            flow = self.flow if network == "saliency" else None
            Checkpoint(
                network,
                config.model,
                config.recipe,
                config.architecture,
                config.method,
                flow,
                weights,
            ).save(self.run.checkpoint(network))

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
