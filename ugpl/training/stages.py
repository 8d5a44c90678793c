"""The four stages run in order. One that is finished already is skipped."""

from collections.abc import Collection
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.config.schema import STAGES
from ugpl.data.clips import Clip
from ugpl.evaluation.protocol import score_folder, scored_masks, withheld_masks
from ugpl.evaluation.scores import Scores
from ugpl.formats.manifest import Entry
from ugpl.formats.run_record import entries_in
from ugpl.inference.outputs import given_frames
from ugpl.reports.preview import write_preview
from ugpl.system.console import say
from ugpl.training.features import clear_features
from ugpl.training.reporting import report_run
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import RunFolder
from ugpl.training.stage import Training
from ugpl.training.starts import Starts
from ugpl.training.validation import validated_clips


def run_stages(
    backend: Backend, run: RunFolder, data: TrainingData, starts: Starts, until: str
) -> dict[str, Scores]:
    """Return the scores of "labels" and "maps", where there are masks to score them on."""
    config = run.config
    end = STAGES.index(until) + 1
    stages: tuple[str, ...] = STAGES[:end]
    training = Training(backend, run, data, starts)
    scores: dict[str, Scores] = {}

    def record(name: str, folder: Path, clips: list[Clip], trained: Collection[str] = ()) -> None:
        scores[name] = score_folder(folder, clips, trained)
        run.add_scores(name, scores[name].as_json())

    is_main = backend.group.is_main
    supplied = entries_in(Path(config.labels)) if config.labels else {}

    def given(clip: Clip) -> list[str]:
        earlier = supplied.get(clip.name, Entry("labels")).given or ()
        return list(dict.fromkeys([*given_frames(clip, training.seen["labeler"]), *earlier]))

    labels = {x.name: Entry("labels", given=given(x)) for x in training.clips}
    trained = [clip.name for clip in data.val if clip.digest in training.seen["saliency"]]
    if is_main:
        maps = {x.name: Entry("maps", trained_on=x.name in trained) for x in data.val}
        run.describe_outputs(labels, maps)
    if data.stills and (starts.pretrains or until == "pretrain"):
        training.train("pretrain")
    if until == "saliency" and not config.pseudo_share:
        stages = ("pretrain", "saliency")
    if "labeler" in stages and not data.labels:
        training.train("labeler", validated_clips("labeler", data, config.every))
    if "labels" in stages:
        training.write_labels(data.labels)
        if is_main and (withheld := withheld_masks(data.train, labels, config.every)):
            record("labels", run.labels, withheld)
    if "saliency" in stages:
        training.train("saliency", validated_clips("saliency", data, config.every))
        if is_main:
            clear_features(run)
        if not data.val:
            say("No sequence is left for validation, so no maps are written. Use `ugpl predict`.")
        training.write_maps(data.val)
        if is_main and (scored := scored_masks(data.val)):
            record("maps", run.maps, scored, trained)
            training.record_scores("saliency", scores["maps"])
            write_preview(run.path / "preview.png", run.maps, scored, config.architecture.size)
        if trained:
            say("The maps are scored on sequences that were trained on. List others in val.txt.")
    # A call with an earlier --until leaves the fuller report as it is.
    done = {
        "labels": run.has_maps(run.labels, data.train),
        "saliency": run.checkpoint("saliency").exists(),
    }
    if is_main and not any(done.get(stage) for stage in STAGES[end:]):
        backend.release()
        report_run(backend, run, data, scores, training.load)
    return scores
