"""`ugpl label` runs a labeler that is trained already, or trains one first."""

from argparse import Namespace
from pathlib import Path

from ugpl.api.label import train_and_label, write_labels
from ugpl.api.track import TUNED, is_tuned, track
from ugpl.cli.run_options import backend_of, inherited, settings_of
from ugpl.config.schema import PATHS, Settings
from ugpl.errors import UgplError
from ugpl.evaluation.scores import Scores
from ugpl.formats.run_record import read_record
from ugpl.formats.shipped import SHIPPED_LABELER
from ugpl.inference.engine import open_engine
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.reports.run_report import TITLES
from ugpl.system.console import say, show
from ugpl.training.settings import config_for, make_config

TUNING = ("seed", "labeler.steps", "labeler.rate", "labeler.batch")


def label(options: Namespace) -> None:
    _require_dataset(options.data)
    given = settings_of(Namespace(**vars(options) | {"precision": None}))  # which may be int8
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
        given = settings_of(options) | {key: None for key in PATHS if key not in ("data", "init")}
        usual = {"model": "small", "recipe": "guided"} | inherited(options, given)
        config = config_for(options.out, "label", given, **usual)
        scores = train_and_label(config, options.out, backend_of(options, config.precision), *job)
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
