"""This is the `ugpl` command."""

import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ugpl.cli.options import parse
from ugpl.errors import printable
from ugpl.system.failures import Stopped, explained

# Any other command has a module of its own name.
MODULES = {"demo": "train", "ablate": "train", "export": "convert"}


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        # Imports take most of a short command's time, so each has only its own.
        module = MODULES.get(options.command, options.command)
        getattr(import_module(f"ugpl.cli.{module}"), options.command)(options)
    except Exception as error:
        if not (message := explained(error)):
            raise
        print(f"ugpl: {printable(message)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        stop = stop if isinstance(stop, Stopped) else Stopped(signal.SIGINT)
        print(f"ugpl: {stop}", file=sys.stderr)
        return 128 + stop.number
    return 0
