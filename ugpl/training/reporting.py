"""What a run shows of itself when it ends."""

from collections.abc import Mapping

from ugpl import checkpoint
from ugpl.backend import Backend, in_words
from ugpl.data.clips import Clip
from ugpl.data.images import resize, size_of
from ugpl.evaluation.report import Subject, write_report
from ugpl.evaluation.scores import Scores
from ugpl.evaluation.strips import Pictures, TrainingStrips, frame_pictures, map_picture
from ugpl.training.material import Material
from ugpl.training.metrics import read_rows
from ugpl.training.run_folder import RunFolder

SHOWN_NETWORKS = ("labeler", "discriminator", "saliency")


def report_run(
    backend: Backend, run: RunFolder, material: Material, scores: Mapping[str, Scores]
) -> None:
    config, side, subjects = run.config, run.config.architecture.size, {}
    if run.has_maps(run.labels, material.train):
        files = {name: run.checkpoint(name) for name in SHOWN_NETWORKS}
        networks = {name: checkpoint.load(x, name) for name, x in files.items() if x.exists()}
        strips = TrainingStrips(backend, networks, run.labels, side)
        subjects["labels"] = Subject(
            material.train, lambda clip, i: strips(clip, config.every, i), scores.get("labels")
        )

    def predicted(clip: Clip, index: int) -> Pictures:
        pictures, grey = frame_pictures(clip, index, side), map_picture(run.maps, clip, index)
        return pictures | {"flow": resize(pictures["flow"], size_of(grey)), "prediction": grey}

    if run.has_maps(run.maps, material.val):
        subjects["maps"] = Subject(material.val, predicted, scores.get("maps"))
    masks = sum(len(clip.thinned(config.every).masks) for clip in material.train)
    about = (
        f"The {config.model} model and the {config.recipe} recipe, with seed {config.seed}, "
        f"last run in {in_words(backend)}. It learnt from {masks} masks on "
        f"{sum(clip.length for clip in material.train)} frames of {len(material.train)} sequences."
    )
    if "maps" in scores and scores["maps"].trained_on:
        about += " The maps are scored on sequences that were trained on, which flatters them."
    write_report(run.path / "report.html", about, read_rows(run.metrics), subjects)
