"""A run's `metrics.jsonl` has one JSON object for every ten steps."""

import json
from pathlib import Path

LOG = "metrics.jsonl"
VALIDATION = {"val_s": "s", "val_max_f": "max_f", "val_mae": "mae"}  # a key, and its measure


def read_rows(path: Path) -> list[dict]:
    """Read the log, without a last line that a crash has cut short."""
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n") and "\0" not in line]


def curve(rows: list[dict], stage: str, name: str) -> dict[int, float]:
    """Return one of a stage's values, by the step."""
    return {row["step"]: row[name] for row in rows if row["stage"] == stage and name in row}
