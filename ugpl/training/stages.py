"""The four stages in order. One that is finished already is skipped."""

from collections.abc import Mapping
from pathlib import Path

from ugpl.backend import Backend, Weights
from ugpl.config import STAGES
from ugpl.console import say
from ugpl.data.clips import Clip
from ugpl.evaluation.preview import write_preview
from ugpl.evaluation.protocol import score_folder, scored_masks
from ugpl.evaluation.scores import Scores
from ugpl.inference.prediction import write_predictions
from ugpl.training.material import Material
from ugpl.training.networks import Training
from ugpl.training.reporting import report_run
from ugpl.training.run_folder import RunFolder


def run_stages(
    backend: Backend, run: RunFolder, material: Material, starts: Mapping[str, Weights], until: str
) -> dict[str, Scores]:
    """The scores of "labels" and "maps", where there are masks to score them on.

    `starts` has the weights that were given for any network, and ImageNet's as "resnet".
    """
    config = run.config
    end = STAGES.index(until) + 1
    stages: tuple[str, ...] = STAGES[:end]
    training = Training(backend, run, material, starts)
    scores: dict[str, Scores] = {}

    def record(name: str, folder: Path, clips: list[Clip]) -> None:
        scores[name] = score_folder(folder, clips)
        run.add_scores(name, scores[name].as_json())

    leads = backend.team.leads
    if material.stills:
        training.train("pretrain")
    if until == "saliency" and not config.pseudo_share:
        stages = ("pretrain", "saliency")
    if "labeler" in stages and not material.labels:
        training.train("labeler")
    if "labels" in stages:
        training.label(material.labels)
        if leads and config.every > 1 and (withheld := scored_masks(material.train, config.every)):
            record("labels", run.labels, withheld)
    if "saliency" in stages:
        training.train("saliency")
        backend.release()
        if not material.val:
            say("No sequence is left for validation, so no maps are written. Use `ugpl predict`.")
        sizes = config.architecture
        predictor = backend.saliency_predictor(sizes, training.load("saliency").weights)
        write_predictions(predictor, sizes.size, material.val, run.maps, backend.team)
        if leads and (scored := scored_masks(material.val)):
            record("maps", run.maps, scored)
            write_preview(run.path / "preview.png", run.maps, scored, sizes.size)
        if material.scores_on_training:
            say("The maps are scored on sequences that were trained on. List others in val.txt.")
    # A call with an earlier --until leaves the fuller report as it is.
    done = {
        "labels": run.has_maps(run.labels, material.train),
        "saliency": run.checkpoint("saliency").exists(),
    }
    if leads and not any(done.get(stage) for stage in STAGES[end:]):
        backend.release()
        report_run(backend, run, material, scores)
    return scores
