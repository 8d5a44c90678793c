"""What reading a dataset turns up. A problem stops the job, and a note does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ugpl.console import say
from ugpl.errors import UgplError


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """An error in the block becomes a problem, and reading goes on after the block."""
        try:
            yield
        except UgplError as error:
            self.problems.append(str(error))

    def add(self, other: "Findings") -> None:
        self.problems += other.problems
        self.notes += other.notes


@contextmanager
def strictly(listed_by_check: bool = True) -> Iterator[Findings]:
    """For a job that needs sound data: at the block's end, notes are said and problems raised."""
    findings = Findings()
    with findings.collecting():
        yield findings
    for note in dict.fromkeys(findings.notes):
        say(note)
    if problems := list(dict.fromkeys(findings.problems)):
        more = (
            f" There are {len(problems)} problems in all" + ": see `ugpl check`" * listed_by_check
        )
        raise UgplError(problems[0] + f"{more}." * (len(problems) > 1))
