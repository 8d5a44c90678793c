"""`--extend` copies a finished run to a new folder, as if one stage had stopped at its last step.

That stage then goes on as any stopped one does, and the later stages are done again.
"""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from ugpl.config.loading import as_config, layered, require_in_range
from ugpl.config.schema import PATHS, TRAINED_STAGES, Config, Settings
from ugpl.data.cache import Cache
from ugpl.errors import UgplError, some
from ugpl.formats.log import read_rows
from ugpl.formats.run_record import RunRecord, read_record
from ugpl.models.registry import stage_spec
from ugpl.models.sampling import TrainingSet
from ugpl.system.files import replacing, write_text
from ugpl.training.batches import Batches
from ugpl.training.identity import changed_data, record_of
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import WORK_FOLDERS, RunFolder
from ugpl.training.schedule import total_steps
from ugpl.training.settings import stored_settings
from ugpl.training.state import PROGRESS, SavedState


@dataclass(frozen=True)
class Extension:
    source: RunFolder
    record: RunRecord
    stage: str
    config: Config  # of the new run

    @staticmethod
    def of(folder: Path, given: Settings) -> "Extension":
        """`given` has one stage's new length, and any paths that have changed."""
        if not ((record := read_record(folder)) and record.command == "train"):
            raise UgplError(f"{folder} holds no run of `ugpl train`. Give --extend such a folder.")
        stored = stored_settings(record, folder)
        changed = {key: x for key, x in given.items() if x != stored[key]}
        lengths = [key for key in given if key.endswith((".steps", ".epochs"))]
        if other := [key for key in changed if key not in (*lengths, *PATHS)]:
            raise UgplError(
                f"--extend keeps the run's own {some(other)}. Drop that, or start from --init."
            )
        if len(lengths := [key for key in lengths if key in changed] or lengths) != 1:
            raise UgplError(
                "--extend needs the new length of one stage in all, such as --saliency.steps 2000."
            )
        require_in_range(settings := layered(stored, changed | {lengths[0]: given[lengths[0]]}))
        source = RunFolder(folder, "train", as_config(stored))
        source.folders = record.folders
        return Extension(source, record, lengths[0].partition(".")[0], as_config(settings))

    @property
    def until(self) -> str:
        """Return the last stage that the first run reached."""
        done = [x for x in TRAINED_STAGES if self.source.checkpoint(x).exists()]
        last = done[-1] if done else self.stage
        return "labels" if last == "labeler" and self.source.labels.is_dir() else last

    def copy_to(self, run: RunFolder, data: TrainingData) -> None:
        """The new folder appears whole, so that a kill cannot make it start from nothing."""
        source, stage = self.source, self.stage
        now = record_of("train", run.config, data)
        if changed := changed_data(self.record, now):
            raise UgplError(f"{source.path} differs in {some(changed)}. Start from --init instead.")
        step, earlier = self._steps_done(data), TRAINED_STAGES[: TRAINED_STAGES.index(stage)]
        with replacing(run.path) as folder:
            new = RunFolder(folder, "train", run.config)
            shutil.copytree(self._finished(stage), state := new.state / f"{stage}-{step}")
            for role in stage_spec(run.config, stage).with_adversary:
                shutil.copy(source.checkpoint(role), state)
            files = [source.checkpoint(x) for x in earlier]
            files += [x for name in earlier for x in source.events.glob(f"*tfevents*.{name}")]
            copies = {x: folder / x.relative_to(source.path) for x in files}
            copies |= {x: new.state / x.name for x in map(self._finished, earlier)}
            if stage == "saliency":
                copies |= {source.labels / x.name: new.labels / x.name for x in data.train}
            for path, copy in (x for x in copies.items() if x[0].exists()):
                copy.parent.mkdir(exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)  # type: ignore[operator]
            rows = [x for x in read_rows(source.metrics) if x["stage"] in (*earlier, stage)]
            write_text(new.metrics, "".join(f"{json.dumps(row)}\n" for row in rows))
            replace(now, folders=WORK_FOLDERS["train"]).write(folder)

    def _finished(self, stage: str) -> Path:
        return SavedState(self.source.state, stage, {}).finished

    def _steps_done(self, data: TrainingData) -> int:
        source, stage, config = self.source, self.stage, self.config
        if not source.checkpoint(stage).exists():
            raise UgplError(f"{source.path} has not finished a {stage} stage. Finish that first.")
        if not (progress := self._finished(stage) / PROGRESS).exists():
            raise UgplError(
                f"{source.path} has not kept its {stage} optimiser's state. "
                f"Give --init {source.checkpoint(stage)} in place of --extend."
            )
        done = json.loads(progress.read_bytes())
        schedule = replace(getattr(config, stage), batch=done["batch"])
        clips = [clip.thinned(config.every) for clip in data.train]
        config = replace(config, **{stage: schedule})
        learnt = TrainingSet(config, clips, data.stills, Cache(source.cache), source.labels)
        if (total := total_steps(schedule, Batches(stage, learnt).epoch_steps)) <= done["step"]:
            raise UgplError(
                f"The {stage} stage has taken {done['step']} steps already, and this makes "
                f"{total} in all. Give a greater length."
            )
        return done["step"]
