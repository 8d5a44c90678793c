"""`ugpl check` lists what a dataset holds, and its problems."""

from argparse import Namespace
from pathlib import Path

from ugpl.data.layouts import dataset_name
from ugpl.reports import tables
from ugpl.reports.pages import require_page_path
from ugpl.reports.survey import TITLE, Survey
from ugpl.system.console import show


def check(options: Namespace) -> None:
    sheet = options.out or Path("runs", f"check-{dataset_name(options.data)}.html")
    require_page_path(sheet, TITLE)
    survey = Survey.of(options.data)
    survey.write_sheet(sheet)
    print(tables.as_text(survey.table()))
    problems = list(dict.fromkeys(survey.diagnostics.problems))
    notes = [f"Note: {note}" for note in survey.diagnostics.notes]
    for line in ("", *survey.summary(), *notes, *(f"Problem: {x}" for x in problems)):
        show(line)
    print(f"The contact sheet is {sheet}")
    survey.diagnostics.require_none(", which are listed above")
    print("No problems.")
