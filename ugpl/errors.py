"""Commands show this one exception as a message, without a traceback."""

import re
from collections.abc import Iterable


class UgplError(Exception):
    """This is a problem that the user can mend. The message names the cause and the remedy."""


def some(names: Iterable[object], limit: int = 3) -> str:
    """Return the first few names and a count of the rest, so that a message stays short."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def printable(text: str) -> str:
    """Spell out control characters and stray bytes, since a name must not steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda x: ascii(x[0])[1:-1], text)
