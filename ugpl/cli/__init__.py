"""The `ugpl` command."""

import io
import sys
from collections.abc import Sequence

from ugpl.cli.options import parse
from ugpl.errors import UgplError, printable


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        from ugpl.cli import commands  # slow to import, so not before --help has had its turn

        getattr(commands, options.command)(options)
    except (UgplError, OSError) as error:
        print(f"ugpl: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ugpl: interrupted.", file=sys.stderr)
        return 130
    return 0
