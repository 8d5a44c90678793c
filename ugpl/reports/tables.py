"""Score tables are written in several formats, and users' names stay text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from ugpl.errors import printable
from ugpl.evaluation.scores import MEASURES, Score, Scores

Table = Sequence[Sequence[str | int | float]]  # the first row is the header
Methods = Mapping[str, Scores]

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's \\, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}
DAGGER = r"$^\dagger$"
LATEX_MEASURES = {
    "s": r"$S_\alpha\uparrow$",
    "max_f": r"$F_\beta^{\max}\uparrow$",
    "mae": r"MAE$\downarrow$",
    "max_e": r"$E_\xi^{\max}\uparrow$",
    "weighted_f": r"$F_\beta^w\uparrow$",
    "mean_f": r"$F_\beta^{\mathrm{mean}}\uparrow$",
}


def by_dataset(methods: Methods) -> Table:
    rows = [
        ([dataset, method, *_figures(score)], score)
        for dataset in dict.fromkeys(x for scores in methods.values() for x in scores.datasets)
        for method, scores in methods.items()
        if (score := scores.datasets.get(dataset))
    ]
    return marked(["dataset", "method", *MEASURES.values(), "frames"], rows)


def by_sequence(methods: Methods) -> Table:
    """The first method's worst sequences come first."""
    first = next(iter(methods.values()))
    rows = [
        ([first.dataset_of[name], name, method, *_figures(x.sequences[name])], x.sequences[name])
        for name in first.worst_first()
        for method, x in methods.items()
    ]
    return marked(["dataset", "sequence", "method", *MEASURES.values(), "frames"], rows)


def curves(methods: Methods) -> Table:
    rows = [
        ([dataset, method, 255 - index, *point], score)
        for method, scores in methods.items()
        for dataset, score in scores.datasets.items()
        for index, point in enumerate(_points(score))
    ]
    return marked(["dataset", "method", "threshold", "precision", "recall", "F", "E"], rows)


def marked(header: Sequence[str], rows: Sequence[tuple[Sequence, Score]]) -> Table:
    """If any sequence was trained on, a last column counts those in each row's score."""
    if not any(score.trained_on for _, score in rows):
        return [header, *(row for row, _ in rows)]
    return [[*header, "trained on"], *([*row, score.trained_on] for row, score in rows)]


def cells(table: Table) -> list[list[str]]:
    return [
        [f"{x:.3f}" if isinstance(x, float) else printable(str(x)) for x in row] for row in table
    ]


def as_text(table: Table) -> str:
    rows = cells(table)
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, example: object) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if isinstance(example, str) else space + cell

    return "\n".join("  ".join(map(padded, row, widths, table[-1])).rstrip() for row in rows)


def as_csv(table: Table) -> str:
    """Return CSV at full precision. A name that would run as a formula gets an apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([map(_not_a_formula, row) for row in table])
    text = buffer.getvalue()
    # Excel misreads other scripts without a byte-order mark, which ASCII does not need.
    return text if text.isascii() else f"\ufeff{text}"


def as_markdown(table: Table) -> str:
    rows = [[re.sub(r"[\\`*_\[\]<>|&~$!]", r"\\\g<0>", x) for x in row] for row in cells(table)]
    rule = ["---" if isinstance(example, str) else "--:" for example in table[-1]]
    return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], rule, *rows[1:]))


def as_latex(methods: Methods) -> str:
    """Return the paper's Table 1: a row for each method, with the best of each column in bold."""
    datasets, count = list(next(iter(methods.values())).datasets), len(MEASURES)
    columns = [[_latex(method) for method in methods]]
    for dataset in datasets:
        for measure in MEASURES:
            values = [f"{getattr(x.datasets[dataset], measure):.3f}" for x in methods.values()]
            best = (min if measure == "mae" else max)(values, key=float)
            bold = (rf"\textbf{{{x}}}" if x == best and values[1:] else x for x in values)
            marks = (DAGGER * bool(x.datasets[dataset].trained_on) for x in methods.values())
            columns.append([value + mark for value, mark in zip(bold, marks, strict=True)])
    header = [
        ["", *(rf"\multicolumn{{{count}}}{{c}}{{{_latex(name)}}}" for name in datasets)],
        ["Method", *list(LATEX_MEASURES.values()) * len(datasets)],
    ]
    head, body = (
        [" & ".join(row) + r" \\" for row in x] for x in (header, zip(*columns, strict=True))
    )
    begin = rf"\begin{{tabular}}{{l{('|' + 'c' * count) * len(datasets)}}}"
    note = (
        rf"\multicolumn{{{len(columns)}}}{{l}}{{{DAGGER} With sequences that were trained on}} \\"
    )
    foot = [r"\hline", *[note] * any(x.trained_on for x in methods.values()), r"\end{tabular}", ""]
    return "\n".join([begin, r"\hline", *head, r"\hline", *body, *foot])


def _figures(score: Score) -> list[float]:
    return [getattr(score, name) for name in (*MEASURES, "frames")]


def _points(score: Score) -> zip:
    mean = score.mean
    return zip(*(x.tolist() for x in (mean.precision, mean.recall, mean.f, mean.e)), strict=True)


def _not_a_formula(cell: str | float) -> str | float:
    if not isinstance(cell, str):
        return cell
    # Where the separator is a semicolon, a spreadsheet starts a new cell after each.
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", printable(cell))


def _latex(text: str) -> str:
    return "".join(LATEX.get(sign, sign) for sign in printable(text))
