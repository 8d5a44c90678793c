"""`ugpl evaluate --out` writes these files."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ugpl.data import names
from ugpl.data.guards import require_outside_data
from ugpl.errors import UgplError, printable
from ugpl.reports import tables
from ugpl.reports.pages import TEMPLATES, embedded, write_page
from ugpl.reports.plots import line_plot
from ugpl.reports.tables import Methods
from ugpl.system.files import write_text


def method_names(folders: Sequence[Path]) -> list[str]:
    """Return the ends of the paths, as short as tells them apart: `a/maps` and `b/maps`."""
    paths = [folder.resolve() for folder in folders]
    for length in range(1, max(len(path.parts) for path in paths) + 1):
        ends = [Path(*path.parts[-length:]).as_posix() for path in paths]
        if len(set(ends)) == len(ends):
            return ends
    raise UgplError("One folder of maps is given twice. Keep one.")


def as_json(methods: Methods) -> dict:
    """Return the first method's scores. Several methods are also listed under `methods`."""
    each = {name: scores.as_json() for name, scores in methods.items()}
    return next(iter(each.values())) | ({"methods": each} if len(each) > 1 else {})


def require_empty(out: Path) -> None:
    require_outside_data(out)
    if out.exists() and (not out.is_dir() or names.entries(out)):
        raise UgplError(f"{out} already holds something. Choose a new or empty folder for --out.")


def curve_plots(methods: Methods, dataset: str) -> dict[str, bytes]:
    scores = {printable(name): x.datasets[dataset] for name, x in methods.items()}
    means = {name + " (trained on)" * bool(x.trained_on): x.mean for name, x in scores.items()}
    # A threshold that no pixel reaches has no precision.
    pr = {name: (x.recall[x.recall > 0], x.precision[x.recall > 0]) for name, x in means.items()}
    f = {name: (np.arange(255, -1, -1), x.f) for name, x in means.items()}
    shared = {"title": printable(dataset), "ylim": (0, 1.02)}
    return {
        "pr": line_plot(pr, xlabel="recall", ylabel="precision", xlim=(0, 1), **shared),
        "f": line_plot(f, xlabel="threshold", ylabel="F", xlim=(0, 255), **shared),
    }


def write_comparison(out: Path, methods: Methods) -> None:
    datasets, sequences = tables.by_dataset(methods), tables.by_sequence(methods)
    plots = {
        f"{dataset}-{kind}.svg": plot
        for dataset in next(iter(methods.values())).datasets
        for kind, plot in curve_plots(methods, dataset).items()
    }
    texts = {
        "scores.json": json.dumps(as_json(methods), indent=2) + "\n",
        "scores.csv": tables.as_csv(datasets),
        "sequences.csv": tables.as_csv(sequences),
        "curves.csv": tables.as_csv(tables.curves(methods)),
        "scores.md": f"{tables.as_markdown(datasets)}\n{tables.as_markdown(sequences)}",
        "scores.tex": tables.as_latex(methods),
        **{name: plot.decode() for name, plot in plots.items()},
    }
    for name, text in texts.items():
        write_text(out / name, text)
    write_page(
        out / "report.html",
        TEMPLATES / "comparison.html",
        title="Scores",
        datasets=tables.cells(datasets),
        sequences=tables.cells(sequences),
        plots={name: embedded(plot, "svg+xml") for name, plot in plots.items()},
    )
