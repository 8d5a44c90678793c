"""An ablation table is a set of ordinary runs, which share their pre-training and their labels."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from ugpl.config.loading import flatten
from ugpl.config.schema import Config, Settings
from ugpl.errors import UgplError
from ugpl.evaluation.scores import Scores
from ugpl.models.registry import stage_spec
from ugpl.reports.tables import Table, as_csv, marked
from ugpl.system.console import say
from ugpl.system.files import require_absent_or_ours
from ugpl.training.ablation_tables import LABELERS, TABLES, Row
from ugpl.training.run_folder import RunFolder
from ugpl.training.settings import config_for, make_config

USUAL = {"model": "full", "recipe": "paper", "every": 10}  # the paper's, in Tables 3 and 4
HEADER = ("row", "dataset", "S", "max F", "MAE", "paper's S", "paper's max F", "paper's MAE")


class Run(NamedTuple):
    config: Config
    out: Path
    until: str


class Plan:
    """Making one refuses bad settings, and folders that hold other runs, before any training."""

    def __init__(
        self, table: str, names: Sequence[str] | None, settings: Settings, out: Path
    ) -> None:
        self.table, self.given, self.out = table, settings, out
        self.base = make_config(settings, **USUAL)
        if not self.base.data:
            raise UgplError("An ablation needs a dataset. Give --data.")
        self.runs: dict[Path, Run] = {}
        self.shared: Settings = {}
        self.common: Settings = {}  # what all runs have alike, since no row sets it
        # Steps on still images need the stills, and a run that has them pre-trains itself.
        if self.base.stills and not self.base.method.still_steps:
            pretrained = (
                self._add("pretrain", {"labels": None}, "pretrain") / "pretrain.safetensors"
            )
            if self.base.init:
                raise UgplError("An ablation starts from --stills or from --init. Drop one.")
            self.shared = {"stills": None, "init": [pretrained]}
        self.rows = {name: (row, self._add_row(name, row)) for name, row in self._chosen(names)}
        # Some rows have a file of their own, so that they never replace a whole table.
        part = list(self.rows) if len(self.rows) < len(TABLES[table]) else []
        self.file = out / f"{'_'.join([f'table-{table}', *part])}.csv"
        require_absent_or_ours(self.file, as_csv([HEADER]).strip())

    def run(self, train: Callable[[Config, Path, str], dict[str, Scores]]) -> Table:
        scores = {}
        for number, run in enumerate(self.runs.values(), 1):
            say(f"Run {number} of {len(self.runs)}: {run.out}")
            scores[run.out] = train(*run)
        rows = []
        for name, (row, folder) in self.rows.items():
            found = scores[folder].get("labels" if row.saliency is None else "maps")
            for dataset, x in found.datasets.items() if found else ():
                rows.append(([name, dataset, x.s, x.max_f, x.mae, *row.paper], x))
        return marked(HEADER, rows)

    def _chosen(self, names: Sequence[str] | None) -> list[tuple[str, Row]]:
        rows = TABLES[self.table]
        wanted = [name.strip("()").upper() for name in names or rows]
        if unknown := [name for name in wanted if name not in rows]:
            raise UgplError(
                f"Table {self.table} has no row {unknown[0]}. Choose from: {', '.join(rows)}."
            )
        return [(name, row) for name, row in rows.items() if name in wanted]

    def _add_row(self, name: str, row: Row) -> Path:
        """Return the folder of the run that scores this row."""
        labeler = LABELERS[row.labels]
        own = labeler | (row.saliency or {})
        if set_twice := [key for key in own if key in self.given]:
            raise UgplError(f"Row {name} sets {set_twice[0]} itself. Drop that setting.")
        varied = {key.removeprefix("method.") for key in labeler if key.startswith("method.")}
        unread = varied.difference(stage_spec(self.base, "labeler").settings)
        if unread or (self.base.labels and (varied or row.saliency is None)):
            raise UgplError(
                f"Row {name} is about the paper's labeler. "
                "Drop --labels and --recipe guided, or choose other --rows."
            )
        if row.saliency is None and self.base.every == 1:
            raise UgplError("Labels are scored on withheld masks. Give an --every above 1.")
        if row.saliency is None:
            return self._add(f"labels-{row.labels}", labeler, "labels")
        if own.get("pseudo_share", self.base.pseudo_share) and not self.base.labels:
            own["labels"] = self._add(f"labels-{row.labels}", labeler, "labels") / "labels"
        return self._add(f"maps-{name}", own, "saliency")

    def _add(self, name: str, settings: Settings, until: str) -> Path:
        own, out = self.shared | settings, self.out / name
        config = config_for(out, "train", self.given | own, **USUAL)
        RunFolder(out, "train", config).require_ours()
        # A stored run keeps its settings, but rows must share those that they do not set.
        for key, value in flatten(asdict(config)).items():
            if key not in own and self.common.setdefault(key, value) != value:
                raise UgplError(f"The runs in {self.out} would differ in {key}. Give it as before.")
        self.runs[out] = Run(config, out, until)
        return out
