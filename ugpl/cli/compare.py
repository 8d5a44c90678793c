"""`ugpl compare` says whether two folders of maps, or two runs, agree."""

from argparse import Namespace
from pathlib import Path

from ugpl.errors import UgplError
from ugpl.evaluation.map_differences import MapDifferences
from ugpl.evaluation.run_differences import Run, RunDifferences
from ugpl.formats.run_record import read_record
from ugpl.reports import tables
from ugpl.reports.comparison import method_names
from ugpl.reports.differences import TITLE, Differences, tables_of, write_differences
from ugpl.reports.pages import require_page_path
from ugpl.system.console import show


def compare(options: Namespace) -> None:
    folders, page = (options.first, options.second), options.out or Path("runs", "compare.html")
    names = method_names(folders)
    require_page_path(page, TITLE)
    found = _differences(*folders, options.within)
    write_differences(page, found, names)
    for table in tables_of(found, names):
        print(tables.as_text(table), end="\n\n")
    for line in (*found.summary(), *found.problems, f"The page is {page}"):
        show(line)
    if found.problems:
        raise UgplError(f"{names[0]} and {names[1]} disagree.")
    show(f"{names[0]} and {names[1]} agree.")


def _differences(first: Path, second: Path, within: int) -> Differences:
    one, other = read_record(first), read_record(second)
    if one and other:
        return RunDifferences(Run.read(first, one), Run.read(second, other))
    # Beside a folder of maps, a run stands for its own.
    first, second = (
        folder / "maps" if record and record.command == "train" else folder
        for folder, record in ((first, one), (second, other))
    )
    return MapDifferences.of(first, second, within)
