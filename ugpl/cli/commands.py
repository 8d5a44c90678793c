"""Each command has one function here, which reads the options, runs a job and prints the result."""

import json
from argparse import Namespace
from functools import partial
from pathlib import Path

from ugpl.api.convert import convert_file, export_file
from ugpl.api.frames import write_frames
from ugpl.api.label import train_and_label, write_labels
from ugpl.api.predict import write_predictions
from ugpl.api.render import render as render_maps
from ugpl.api.track import TUNED, is_tuned, track
from ugpl.api.train import train_run
from ugpl.backends.backend import Backend
from ugpl.backends.opening import choose_framework, open_backend, open_rank
from ugpl.config.schema import PATHS, TYPES, Settings
from ugpl.data import generated
from ugpl.data.layouts import dataset_name
from ugpl.errors import UgplError
from ugpl.evaluation.methods import score_methods
from ugpl.evaluation.scores import Scores
from ugpl.formats.run_record import read_record
from ugpl.formats.shipped import SHIPPED_LABELER, weights_path
from ugpl.inference.engine import open_engine
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.reports import comparison, tables
from ugpl.reports.pages import require_page_path
from ugpl.reports.run_report import TITLES
from ugpl.reports.survey import TITLE, Survey
from ugpl.system.console import say, show
from ugpl.system.files import write_text
from ugpl.training.ablation import Plan
from ugpl.training.extension import Extension
from ugpl.training.fine_tuning import settings_from
from ugpl.training.settings import config_for, make_config, read_settings
from weights_convert.checkpoints import read_description

TUNING = ("seed", "labeler.steps", "labeler.rate", "labeler.batch")


def demo(options: Namespace) -> None:
    train(Namespace(**vars(options), config=None, extend=None, until=None, data=[], model="tiny"))


def train(options: Namespace) -> None:
    given = _settings(options)
    extension = Extension.of(options.extend, given) if options.extend else None
    if extension and not (out := options.out):
        raise UgplError("--extend leaves the first run as it is. Give a new folder as --out.")
    if extension:
        config, until = extension.config, options.until or extension.until
    else:
        usual: dict = (
            {"model": "full"} if given.get("data") else {"model": "tiny", "every": generated.EVERY}
        )
        usual |= _inherited(options, given)
        framework = choose_framework(options.backend, options.device)
        out = options.out or Path("runs", f"{framework}-{(usual | given)['model']}")
        config, until = config_for(out, "train", given, **usual), options.until or "saliency"
    backend = _backend(options, config.precision, quick=bool(config.trunk))
    for name, scores in train_run(config, out, backend, until, extension).items():
        show(f"{TITLES[name]}: {scores}")
        for dataset, score in scores.datasets.items() if len(scores.datasets) > 1 else ():
            show(f"  {dataset}: {score}")
    show(f"The run is in {out}, and its report is {out / 'report.html'}")


def ablate(options: Namespace) -> None:
    plan = Plan(options.table, options.rows, _settings(options), options.out)
    backend = _backend(options, plan.common["precision"], quick=bool(plan.base.trunk))
    table = plan.run(lambda config, out, until: train_run(config, out, backend, until))
    for line in tables.as_text(table).splitlines():
        show(line)
    if backend.group.is_main:
        write_text(plan.file, tables.as_csv(table))
        say(f"The table is in {plan.file}")


def label(options: Namespace) -> None:
    _require_dataset(options.data)
    given = _settings(Namespace(**vars(options) | {"precision": None}))  # which may be int8
    job = options.split, ExtraOutputs(options.overlay, options.cutouts)
    training = [key for key in given if key not in ("data", "every", "precision", "trunk")]
    if options.tune:
        if other := [x for x in training if x not in TUNING]:
            raise UgplError(f"{other[0]} is not a setting of --tune. Drop one.")
    elif training and options.weights:
        raise UgplError(
            f"{training[0]} is a setting for training, but --weights skips that. Drop one."
        )
    begun = read_record(options.out)
    if begun and options.tune:
        raise UgplError(
            f"{options.out} has a labeler of its own. Drop --tune, or choose another --out."
        )
    if not (options.weights or options.tune) and (training or begun or options.config):
        given = _settings(options) | {key: None for key in PATHS if key not in ("data", "init")}
        usual = {"model": "small", "recipe": "guided"} | _inherited(options, given)
        config = config_for(options.out, "label", given, **usual)
        scores = train_and_label(config, options.out, _backend(options, config.precision), *job)
    else:
        scores = _label_as_trained(options, given, *job)
    if scores:
        show(f"{TITLES['labels']}: {scores}")
    show(f"The labels are in {options.out}")


def _label_as_trained(
    options: Namespace, given: Settings, split: str, extras: ExtraOutputs
) -> Scores | None:
    out, trunk, data = options.out, given.get("trunk"), Path(given["data"][0])
    file = options.weights or (out / TUNED if is_tuned(out) else SHIPPED_LABELER)
    config = make_config(
        {key: given[key] for key in ("data", "every") if key in given}, model="small"
    )
    place = (
        options.backend,
        options.device,
        options.precision or given.get("precision"),
        options.compile,
    )
    engine = open_engine(file, *place, networks=("labeler",), trunk=trunk)
    say(f"Using {engine}.")
    if engine.checkpoint.kind == "tracker":
        tuning = {key: x for key, x in given.items() if key in TUNING} if options.tune else None
        return track(data, engine, out, split, extras, config.every, trunk, tuning)
    if options.tune or not engine.backend:
        raise UgplError(f"--tune is for the tracker, which {file} is not. Drop one.")
    return write_labels(config, engine, out, split, extras)


def _require_dataset(data: Path) -> None:
    if data.is_file():
        video, masks = f"DATA/videos/{data.name}", f"DATA/masks/{data.stem}/"
        raise UgplError(
            f"`label` takes a folder with footage and masks, but {data} is a file. Put it in "
            f"{video}, and run `ugpl frames DATA --out frames`. Draw masks on some of those, "
            f"and save them under the frames' names in {masks}, such as 00000.png. "
            "Then run `ugpl label DATA --out labels`. With no masks, try `ugpl predict`."
        )


def render(options: Namespace) -> None:
    render_maps(options.maps, options.source, options.forms, options.out, options.object)
    show(f"The files are in {options.out}")


def predict(options: Namespace) -> None:
    place = options.backend, options.device, options.precision, options.compile
    engine = open_engine(options.weights, *place, trunk=options.trunk, fast=options.fast)
    say(f"Using {engine}.")
    extras = ExtraOutputs(options.overlay, options.cutouts)
    write_predictions(options.source, engine, options.out, options.flow, options.split, extras)
    show(f"The maps are in {options.out}")


def frames(options: Namespace) -> None:
    write_frames(
        options.source, options.out, options.every, [x for each in options.at for x in each]
    )
    print(f"The frames are in {options.out}. Give each mask its frame's name.")


def check(options: Namespace) -> None:
    sheet = options.out or Path("runs", f"check-{dataset_name(options.data)}.html")
    require_page_path(sheet, TITLE)
    survey = Survey.of(options.data)
    survey.write_sheet(sheet)
    print(tables.as_text(survey.table()))
    problems = list(dict.fromkeys(survey.diagnostics.problems))
    notes = [f"Note: {note}" for note in survey.diagnostics.notes]
    for line in ("", *survey.summary(), *notes, *(f"Problem: {x}" for x in problems)):
        show(line)
    print(f"The contact sheet is {sheet}")
    survey.diagnostics.require_none(", which are listed above")
    print("No problems.")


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


def convert(options: Namespace) -> None:
    checkpoint = convert_file(
        weights_path(options.source), options.target, options.names == "authors"
    )
    print(f"Wrote {options.target}: {checkpoint.network}, {len(checkpoint.weights)} tensors")


def export(options: Namespace) -> None:
    if options.labeler and options.source:
        raise UgplError("--labeler stands for the tracker that ships. Drop it, or the file.")
    error = export_file(
        SHIPPED_LABELER if options.labeler else options.source,
        options.target,
        options.trunk,
        options.fast,
        options.batch,
    )
    print(f"Wrote {options.target}. It is within {error:.1e} grey levels of the network.")


def _backend(options: Namespace, precision: str | None, quick: bool = False) -> Backend:
    backend = open_rank(options.backend, options.device, precision, options.compile)
    if quick and not precision:
        backend.prefer_bfloat16()
    say(f"Using {backend}.")
    return backend


def _settings(options: Namespace) -> Settings:
    given = {key: x for key, x in vars(options).items() if key in TYPES and x is not None}
    given |= {"init": list(map(weights_path, given["init"]))} if "init" in given else {}
    return read_settings(options.config, given)


def _inherited(options: Namespace, given: Settings) -> Settings:
    opened = partial(open_backend, options.backend, options.device, options.precision)
    taken = settings_from([read_description(Path(x), opened) for x in given.get("init", ())], given)
    if told := [f"{key} {x}" for key, x in taken.items() if key not in given]:
        say(f"--init sets these, unless the run has begun: {', '.join(told)}.")
    return taken
