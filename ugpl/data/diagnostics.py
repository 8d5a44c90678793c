"""Diagnostics are what reading a dataset turns up. A problem stops the job, and a note does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ugpl.errors import UgplError
from ugpl.system.console import say


@dataclass
class Diagnostics:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """An error in the block becomes a problem, and reading goes on after the block."""
        try:
            yield
        except UgplError as error:
            self.problems.append(str(error))

    def require_none(self, where: str) -> None:
        """Raise the first problem, with a count of them all and `where` they are listed."""
        if problems := list(dict.fromkeys(self.problems)):
            more = f" There are {len(problems)} problems in all{where}."
            raise UgplError(problems[0] + more * (len(problems) > 1))

    def add(self, other: "Diagnostics") -> None:
        self.problems += other.problems
        self.notes += other.notes


@contextmanager
def strictly(listed_by_check: bool = True) -> Iterator[Diagnostics]:
    """Collect diagnostics. At the block's end, print the notes and raise the problems."""
    diagnostics = Diagnostics()
    with diagnostics.collecting():
        yield diagnostics
    for note in dict.fromkeys(diagnostics.notes):
        say(note)
    diagnostics.require_none(": see `ugpl check`" * listed_by_check)
