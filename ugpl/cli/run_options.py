"""These turn the options of a command that trains into its settings and its backend."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend, open_rank
from ugpl.config.schema import TYPES, Settings
from ugpl.formats.shipped import weights_path
from ugpl.system.console import say
from ugpl.training.fine_tuning import settings_from
from ugpl.training.settings import read_settings
from weights_convert.checkpoints import read_description


def backend_of(options: Namespace, precision: str | None, quick: bool = False) -> Backend:
    backend = open_rank(options.backend, options.device, precision, options.compile)
    if quick and not precision:
        backend.prefer_bfloat16()
    say(f"Using {backend}.")
    return backend


def settings_of(options: Namespace) -> Settings:
    given = {key: x for key, x in vars(options).items() if key in TYPES and x is not None}
    given |= {"init": list(map(weights_path, given["init"]))} if "init" in given else {}
    return read_settings(options.config, given)


def inherited(options: Namespace, given: Settings) -> Settings:
    opened = partial(open_backend, options.backend, options.device, options.precision)
    taken = settings_from([read_description(Path(x), opened) for x in given.get("init", ())], given)
    if told := [f"{key} {x}" for key, x in taken.items() if key not in given]:
        say(f"--init sets these, unless the run has begun: {', '.join(told)}.")
    return taken
