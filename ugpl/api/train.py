"""`ugpl train` runs the four stages in a run folder."""

import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ugpl.backends.backend import Backend
from ugpl.config.schema import TRAINED_STAGES, Config
from ugpl.data import generated
from ugpl.errors import UgplError
from ugpl.evaluation.scores import Scores
from ugpl.system.console import say
from ugpl.system.files import replacing
from ugpl.training.extension import Extension
from ugpl.training.features import require_room
from ugpl.training.run_data import gather
from ugpl.training.run_folder import RunFolder
from ugpl.training.stages import run_stages
from ugpl.training.starts import read_starts


def train_run(
    config: Config,
    out: Path,
    backend: Backend,
    until: str = "saliency",
    extension: Extension | None = None,
) -> dict[str, Scores]:
    """Run the stages up to and including `until`. Without data, train on generated clips."""
    run = RunFolder(out, "train", config)
    begun = run.require_ours()
    if until == "pretrain" and config.data and not config.stills:
        raise UgplError("There is nothing to pre-train on. Give --stills, or a later --until.")
    if config.labels and until == "labeler":
        raise UgplError("With --labels no labeler is trained. Choose another --until.")
    with TemporaryDirectory() as temporary:
        scratch = f"{temporary}/generated"  # which names the dataset in the scores
        if not config.data:
            say(f"No --data was given: training {config.model} on generated clips.")
            generated.generate(Path(scratch))
            config = replace(config, data=[scratch], stills=config.stills or f"{scratch}/stills")
        if config.model == "full" and backend.device.lower() == "cpu":
            say("The full model's schedule takes days on a CPU. --model dino is made for one.")
        data = gather(config)
        require_room(run, config, data, until)
        labels = not config.labels and (config.pseudo_share or until != "saliency")
        stages = [x for x in TRAINED_STAGES if labels or x != "labeler"]
        starts = read_starts(config, backend, stages)
        if not config.stills and "pretrain" not in starts.weights:
            say("Without --stills, pre-training is skipped.")
        if not config.stills and config.method.still_steps:
            say("Without --stills, this recipe's steps on still images are skipped.")
        if extension and not begun and backend.group.is_main:
            extension.copy_to(run, data)
        with run.claim(data, backend.group):
            if backend.group.is_main and not run.config.data and not (out / "data").exists():
                with replacing(out / "data") as copy:
                    shutil.copytree(scratch, copy)
            return run_stages(backend, run, data, starts, until)
