"""A parity run's result is shown in the terminal, as JSON and as one page."""

import json
import math
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from parity.cases.rows import LEVELS
from parity.checks.ranges import Ranges, dangers, verdict_on
from parity.checks.verdicts import Check, Verdict
from ugpl.reports.pages import embedded, write_page
from ugpl.reports.plots import line_plot
from ugpl.system.files import write_text

PLOTTED_FAILURES = 6
SHOWN_FAILURES = 12
SMALLEST_SHOWN = 1e-9


@dataclass
class Report:
    sides: dict[str, dict[str, str]]
    verdicts: list[Verdict] = field(default_factory=list)
    faults: list[tuple[str, Verdict]] = field(default_factory=list)  # planted, and caught
    failed_tests: dict[str, str] = field(default_factory=dict)  # with the command of each
    ranges: Ranges = field(default_factory=dict)
    cases_left_out: int = 0
    empty_cases: int = 0  # that have nothing to check in this model

    @property
    def failures(self) -> list[tuple[Verdict, Check]]:
        return [(x, x.first_divergence) for x in self.verdicts if x.first_divergence]

    @property
    def result(self) -> str:
        if self.failed_tests or self.failures:
            return "failed"
        return "incomplete" if self.cases_left_out else "passed"

    def summary(self) -> dict:
        return {
            "result": self.result,
            "cases_left_out": self.cases_left_out,
            **self.sides,
            "host": {
                "ugpl": version("ugpl"),
                "numpy": version("numpy"),
                "python": platform.python_version(),
                "system": platform.platform(),
            },
            "levels": {level: _tally(group) for level, group in self._by_level().items()},
            "failures": [{"case": x.case, "mode": x.mode, **_fields(c)} for x, c in self.failures],
            "failed_tests": list(self.failed_tests),
            "float16": {
                "dangers": dangers(self.ranges),
                "ranges": {k: x._asdict() for k, x in self.ranges.items() if math.isfinite(x.peak)},
            },
            "cases": [{"case": x.case, "mode": x.mode, **_tally([x])} for x in self.verdicts],
            "planted_faults": [
                {"fault": name, "level": x.level, "case": x.case, **_fields(x.first_divergence)}
                for name, x in self.faults
                if x.first_divergence
            ],
        }

    def table(self) -> list[list[str]]:
        """The worst check of a level is the one that comes closest to its limit."""
        rows = [["level", "runs", "failed", "checks", "worst error", "limit", "margin", "in"]]
        for level, verdicts in self._by_level().items():
            verdict, check = _worst(verdicts)
            counts = [str(_tally(verdicts)[name]) for name in ("runs", "failed", "checks")]
            figures = [f"{check.error:.1e}", f"{check.limit:.1e}", f"{check.margin:.1f}x"]
            rows.append([level, *counts, *figures, verdict.case])
        return rows

    def notes(self) -> list[str]:
        summary = self.summary()
        notes = [
            f"{side}: {', '.join(f'{name} {x}' for name, x in summary[side].items())}"
            for side in (*self.sides, "host")
        ]
        if unjudged := sum(verdict.unjudged for verdict in self.verdicts):
            notes.append(
                f"{unjudged} gradients and later steps cannot be judged at this precision."
            )
        if self.ranges:
            notes += verdict_on(self.ranges)[: SHOWN_FAILURES + 1]
        if self.faults:
            notes.append(f"{len({name for name, _ in self.faults})} planted faults were caught.")
        if self.cases_left_out:
            notes.append(f"{self.cases_left_out} cases were not run.")
        return notes

    def lines(self) -> list[str]:
        table = self.table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        for verdict, check in self.failures[:SHOWN_FAILURES]:
            lines.append(f"{verdict.case} ({verdict.mode}) first diverges at {check}")
        if commands := list(self.failed_tests.values())[:SHOWN_FAILURES]:
            lines += ["To run one failure alone:", *(f"  {x}" for x in commands)]
        return [*lines, *self.notes(), f"Parity: {self.result}."]

    def write(self, folder: Path) -> None:
        summary = self.summary()
        write_text(folder / "report.json", json.dumps(summary, indent=1, allow_nan=False) + "\n")
        failing = sorted((x for x, _ in self.failures), key=lambda x: -len(_depths(x)))
        deepest = [
            x for x in self.verdicts if x.level in ("full", "own") and not x.first_divergence
        ]
        write_page(
            folder / "report.html",
            Path(__file__).with_name("report.html"),
            title="Parity of the mirrors",
            report=self,
            plots=[(x, _plot(x)) for x in failing[:PLOTTED_FAILURES] + deepest if _depths(x)[1:]],
            ranges=[["layer", "largest value", "lost below 6e-5", "in float16"]]
            + [
                [layer, f"{x.peak:.3g}", f"{x.lost:.0e}", x.danger or "fits"]
                for layer, x in self.ranges.items()
            ],
            faults=[["fault", "level", "case", "first divergence"]]
            + [[x["fault"], x["level"], x["case"], x["where"]] for x in summary["planted_faults"]],
        )

    def _by_level(self) -> dict[str, list[Verdict]]:
        levels = {x: [v for v in self.verdicts if v.level == x] for x in (*LEVELS, "oracle")}
        return {level: verdicts for level, verdicts in levels.items() if verdicts}


def _worst(verdicts: list[Verdict]) -> tuple[Verdict, Check]:
    return min(((x, check) for x in verdicts for check in x.checks), key=lambda x: x[1].margin)


def _tally(verdicts: list[Verdict]) -> dict:
    return {
        "runs": len(verdicts),
        "failed": sum(verdict.first_divergence is not None for verdict in verdicts),
        "checks": sum(len(verdict.checks) for verdict in verdicts),
        "unjudged": sum(verdict.unjudged for verdict in verdicts),
        "worst": _fields(_worst(verdicts)[1]),
    }


def _fields(check: Check) -> dict:
    """JSON has no infinity: null stands for it."""
    figures = {"error": check.error, "limit": check.limit, "margin": check.margin}
    finite = {name: x if math.isfinite(x) else None for name, x in figures.items()}
    return {"where": str(check.key), **finite, "source": check.source}


def _depths(verdict: Verdict) -> list[Check]:
    """Return the first step's checks: forwards through the layers, and then backwards."""
    return [x for x in verdict.checks if x.key.step <= 1 and x.key.quantity != "update"]


def _plot(verdict: Verdict) -> str:
    checks = _depths(verdict)
    depth = range(len(checks))
    lines = {
        "error": (depth, [min(max(check.error, SMALLEST_SHOWN), 10) for check in checks]),
        "limit": (depth, [max(check.limit, SMALLEST_SHOWN) for check in checks]),
    }
    plot = line_plot(lines, yscale="log", xlabel="depth, in execution order", ylabel="relative L2")
    return embedded(plot, "svg+xml")
