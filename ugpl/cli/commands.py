"""One function for each command: it reads the options, calls `ugpl.api` and prints the result."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from ugpl import api
from ugpl.backend import Backend, in_words
from ugpl.config import PLACES
from ugpl.console import say, show
from ugpl.data import generated
from ugpl.data.layouts import dataset_name
from ugpl.errors import UgplError
from ugpl.evaluation import comparison, tables
from ugpl.evaluation.report import TITLES
from ugpl.files import write_text
from ugpl.inference.views import Views
from ugpl.settings import make_config, read_options
from ugpl.training.ablation import Plan

CHOICES = ("model", "recipe", "every", "pseudo_share", "imagenet", "precision", "seed")


def demo(options: Namespace) -> None:
    train(Namespace(**vars(options), config=None, until="saliency"))


def train(options: Namespace) -> None:
    settings = _settings(options)
    if settings.get("data"):
        config = make_config(settings, default_model="full")
    else:
        config = make_config({"every": generated.EVERY, **settings}, default_model="tiny")
    backend = _backend(options, config.precision)
    out = options.out or Path("runs", f"{backend.name}-{config.model}")
    for name, scores in api.train(config, out, backend, options.until).items():
        show(f"{TITLES[name]}: {scores}")
        for dataset, score in scores.datasets.items() if len(scores.datasets) > 1 else ():
            show(f"  {dataset}: {score}")
    show(f"The run is in {out}, and its report is {out / 'report.html'}")


def ablate(options: Namespace) -> None:
    plan = Plan(options.table, options.rows, _settings(options), options.out)
    backend = _backend(options, plan.base.precision)
    table = plan.run(lambda config, out, until: api.train(config, out, backend, until))
    for line in tables.as_text(table).splitlines():
        show(line)
    if backend.team.leads:
        write_text(plan.file, tables.as_csv(table))
        say(f"The table is in {plan.file}")


def label(options: Namespace) -> None:
    settings = _settings(options)
    if options.weights is None:
        unused = {key: None for key in PLACES if key not in ("data", "init")}
        config = make_config(settings | unused, default_model="small", default_recipe="guided")
        backend = _backend(options, config.precision)
        scores = api.train_and_label(config, options.out, backend, options.split, _views(options))
    else:
        if training := [key for key in settings if key not in ("data", "every", "precision")]:
            raise UgplError(
                f"{training[0]} is a setting for training, but --weights skips that. Drop one."
            )
        config = make_config(settings, default_model="small")
        backend = _backend(options, config.precision)
        scores = api.label(
            options.data,
            options.weights,
            options.out,
            backend,
            config.every,
            options.split,
            _views(options),
        )
    if scores:
        show(f"{TITLES['labels']}: {scores}")
    show(f"The labels are in {options.out}")


def predict(options: Namespace) -> None:
    engine = api.open_engine(
        options.weights,
        options.backend,
        options.device,
        options.precision,
        compiled=options.compile,
    )
    say(f"Using {engine}.")
    api.predict(options.source, engine, options.out, options.flow, options.split, _views(options))
    show(f"The maps are in {options.out}")


def frames(options: Namespace) -> None:
    api.frames(options.source, options.out, options.every)
    print(f"The frames are in {options.out}. Give each mask its frame's name.")


def check(options: Namespace) -> None:
    sheet = options.out or Path("runs", f"check-{dataset_name(options.data)}.html")
    survey = api.check(options.data, sheet)
    print(tables.as_text(survey.table()))
    problems = list(dict.fromkeys(survey.findings.problems))
    notes = [f"Note: {note}" for note in survey.findings.notes]
    for line in ("", *survey.summary(), *notes, *(f"Problem: {x}" for x in problems)):
        show(line)
    print(f"The contact sheet is {sheet}")
    if problems:
        more = f" All {len(problems)} problems are listed above." * (len(problems) > 1)
        raise UgplError(problems[0] + more)
    print("No problems.")


def evaluate(options: Namespace) -> None:
    names = options.names or comparison.method_names(options.maps)
    if not len(names) == len(set(names)) == len(options.maps):
        raise UgplError(f"--names needs {len(options.maps)} different names, one for each MAPS.")
    if options.out:
        comparison.require_empty(options.out)
    folders = dict(zip(names, options.maps, strict=True))
    methods = api.evaluate(folders, options.truth, options.split, options.every)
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


def convert(options: Namespace) -> None:
    checkpoint = api.convert(options.source, options.target, options.names == "authors")
    print(f"Wrote {options.target}: {checkpoint.network}, {len(checkpoint.weights)} tensors")


def export(options: Namespace) -> None:
    error = api.export(options.source, options.target)
    print(f"Wrote {options.target}. It is within {error:.1e} grey levels of the network.")


def _views(options: Namespace) -> Views:
    return Views(options.overlay, options.cutouts)


def _backend(options: Namespace, precision: str | None) -> Backend:
    backend = api.open_rank(options.backend, options.device, precision, options.compile)
    say(f"Using {in_words(backend)}.")
    return backend


def _settings(options: Namespace) -> dict[str, Any]:
    keys = (*PLACES, *CHOICES)
    given = {key: x for key in keys if (x := getattr(options, key, None)) is not None}
    return read_options(options.config, given | options.settings)
