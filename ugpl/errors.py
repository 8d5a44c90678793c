"""The one exception that commands show as a message, without a traceback."""

from collections.abc import Iterable


class UgplError(Exception):
    """A problem that the user can mend. The message names the cause and the remedy."""


def some(names: Iterable[object], limit: int = 3) -> str:
    """The first few names and a count of the rest, so that a message stays short."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest
