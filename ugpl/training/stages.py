"""The four stages in order. One that is finished already is skipped."""

from collections.abc import Collection
from pathlib import Path

from ugpl.backend import Backend
from ugpl.config import STAGES
from ugpl.console import say
from ugpl.data.clips import Clip
from ugpl.evaluation.preview import write_preview
from ugpl.evaluation.protocol import score_folder, scored_masks, withheld_masks
from ugpl.evaluation.scores import Scores
from ugpl.inference.outputs import given_frames
from ugpl.inference.prediction import write_predictions
from ugpl.ledger import Entry
from ugpl.training.material import Material
from ugpl.training.networks import Starts, Training
from ugpl.training.reporting import report_run
from ugpl.training.run_folder import RunFolder


def run_stages(
    backend: Backend, run: RunFolder, material: Material, starts: Starts, until: str
) -> dict[str, Scores]:
    """The scores of "labels" and "maps", where there are masks to score them on."""
    config = run.config
    end = STAGES.index(until) + 1
    stages: tuple[str, ...] = STAGES[:end]
    training = Training(backend, run, material, starts)
    scores: dict[str, Scores] = {}

    def record(name: str, folder: Path, clips: list[Clip], trained: Collection[str] = ()) -> None:
        scores[name] = score_folder(folder, clips, trained)
        run.add_scores(name, scores[name].as_json())

    leads = backend.team.leads
    labels = {
        x.name: Entry("labels", given=given_frames(x, training.seen["labeler"]))
        for x in training.clips
    }
    trained = [clip.name for clip in material.val if clip.digest in training.seen["saliency"]]
    if leads:
        maps = {x.name: Entry("maps", trained_on=x.name in trained) for x in material.val}
        run.describe_outputs(labels, maps)
    if material.stills:
        training.train("pretrain")
    if until == "saliency" and not config.pseudo_share:
        stages = ("pretrain", "saliency")
    if "labeler" in stages and not material.labels:
        training.train("labeler")
    if "labels" in stages:
        training.label(material.labels)
        if leads and (withheld := withheld_masks(material.train, labels, config.every)):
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
            record("maps", run.maps, scored, trained)
            write_preview(run.path / "preview.png", run.maps, scored, sizes.size)
        if trained:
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
