"""`ugpl evaluate` prints the scores of maps."""

import json
from argparse import Namespace

from ugpl.errors import UgplError
from ugpl.evaluation.methods import score_methods
from ugpl.reports import comparison, tables
from ugpl.system.console import say


def evaluate(options: Namespace) -> None:
    names = options.names or comparison.method_names(options.maps)
    if not len(names) == len(set(names)) == len(options.maps):
        raise UgplError(f"--names needs {len(options.maps)} different names, one for each MAPS.")
    if options.out:
        comparison.require_empty(options.out)
    folders = dict(zip(names, options.maps, strict=True))
    methods = score_methods(folders, options.truth, options.split, options.every)
    if options.json:
        print(json.dumps(comparison.as_json(methods)))
    else:
        print(
            *map(tables.as_text, (tables.by_sequence(methods), tables.by_dataset(methods))),
            sep="\n\n",
        )
    if options.out:
        comparison.write_comparison(options.out, methods)
        say(f"The tables and curves are in {options.out}")
