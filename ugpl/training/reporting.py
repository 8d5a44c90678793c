"""A run writes a report on itself when it ends."""

from collections.abc import Callable, Mapping
from functools import partial

from ugpl.backends.backend import Backend
from ugpl.config.schema import TRAINED_STAGES
from ugpl.evaluation.scores import Scores
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.log import read_rows
from ugpl.models.registry import stage_spec
from ugpl.reports.run_report import Subject, write_report
from ugpl.reports.strips import TrainingStrips, map_pictures
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import RunFolder

SHOWN_NETWORKS = ("labeler", "discriminator", "saliency")


def report_run(
    backend: Backend,
    run: RunFolder,
    data: TrainingData,
    scores: Mapping[str, Scores],
    load: Callable[[str], Checkpoint],
) -> None:
    config, subjects = run.config, {}
    if run.has_maps(run.labels, data.train):
        networks = (load(x) for x in SHOWN_NETWORKS if run.checkpoint(x).exists())
        strips = TrainingStrips(backend, networks, run.labels, config)
        subjects["labels"] = Subject(data.train, strips, scores.get("labels"))
    if run.has_maps(run.maps, data.val):
        pictures = partial(map_pictures, run.maps, config.architecture.size)
        subjects["maps"] = Subject(data.val, pictures, scores.get("maps"))
    masks = sum(len(clip.thinned(config.every).masks) for clip in data.train)
    about = (
        f"The {config.model} model and the {config.recipe} recipe, with seed {config.seed}, "
        f"last run in {backend}. It learnt from {masks} masks on "
        f"{sum(clip.length for clip in data.train)} frames of {len(data.train)} sequences."
    )
    if "maps" in scores and scores["maps"].trained_on:
        about += " The maps are scored on sequences that were trained on, which flatters them."
    losses = {stage: stage_spec(config, stage).losses for stage in TRAINED_STAGES}
    write_report(run.path / "report.html", about, read_rows(run.metrics), losses, subjects)
