"""Files of an earlier format version are brought up to date as they are read.

Each list holds one function for each change of version, so its length sets the present version.
A function edits a file's JSON in place. To change a format, append one, and never edit another.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ugpl.config.schema import PATHS, Settings
from ugpl.errors import UgplError
from ugpl.system.yaml_files import read_yaml

Migration = Callable[[dict, Path], None]


def version_of(migrations: Sequence[Migration]) -> dict[str, int]:
    return {"format_version": len(migrations) + 1}


def migrated(content: dict, path: Path, migrations: Sequence[Migration]) -> dict:
    """Return a file's content in the present format, without its version."""
    if (version := content.pop("format_version")) > len(migrations) + 1:
        raise UgplError(f"{path} was written by a later ugpl. Upgrade ugpl to read it.")
    for migration in migrations[version - 1 :]:
        migration(content, path)
    return content


def migrated_settings(settings: Settings) -> Settings:
    """Replace version 1's `method.guided`. A config file has no version, so that key tells."""
    settings = dict(settings)
    if "method.guided" not in settings:
        return settings
    if str(settings.pop("method.guided")).lower() not in ("true", "yes", "on"):
        return {"labeler.kind": "matching", "labeler.optimizer": "sgd"} | settings
    guided = {"labeler.kind": "guided", "labeler.optimizer": "adam", "labeler.weight_decay": 0.0}
    return guided | settings


def undescribed(folder: Path, kind: str, trained: Collection[str] = ()) -> dict[str, dict]:
    """Describe the sequences in a folder of version 1, which did not list a labeler's masks."""
    return {
        x.name: {"kind": kind, "given": None if kind == "labels" else []}
        | {"trained_on": kind == "maps" and x.name in trained}
        for x in folder.glob("*")
        if x.is_dir()
    }


def _checkpoint_1_to_2(metadata: dict, path: Path) -> None:
    """Version 2 names the kind of network."""
    labeler = "guided" if metadata["method"].pop("guided", False) else "matching"
    kinds = {"pretrain": "stream", "labeler": labeler, "saliency": "two_stream"}
    network = metadata["network"].removesuffix(".optimizer")
    metadata["kind"] = kinds.get(network, network)


def _run_1_to_2(record: dict, path: Path) -> None:
    """Version 2 names each stage's network, and has the run's paths, folders and outputs."""
    run, labels = path.parent, record["identity"]["command"] == "label"
    stages = {"pretrain.kind": "stream", "saliency.kind": "two_stream"}
    stages |= dict.fromkeys(("pretrain.optimizer", "saliency.optimizer"), "sgd")
    record["identity"] = stages | migrated_settings(record["identity"])
    record["paths"] = {}
    with suppress(OSError, UgplError, TypeError):  # the user may have edited or removed that file
        config = read_yaml(run / "config.yaml")
        record["paths"] = {key: config[key] for key in PATHS if key in config}
    hidden = "." * labels
    folders = {"cache": f"{hidden}cache", "state": f"{hidden}state", "rounds": ".earlier"}
    cached = undescribed(run / "cache", "labels")  # a run with no pseudo labels has only these
    written = (
        undescribed(run, "labels") if labels else cached | undescribed(run / "labels", "labels")
    )
    outputs = {"labels": written, "maps": undescribed(run / "maps", "maps", written)}
    for key, value in {"content": {}, "folders": folders, "outputs": outputs}.items():
        record.setdefault(key, value)


CHECKPOINT_MIGRATIONS = [_checkpoint_1_to_2]
RUN_MIGRATIONS = [_run_1_to_2]
MANIFEST_MIGRATIONS: list[Migration] = []
LEDGER_MIGRATIONS: list[Migration] = []
