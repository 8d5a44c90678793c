"""These commands train: `demo`, `train` and `ablate`."""

from argparse import Namespace
from pathlib import Path

from ugpl.api.train import train_run
from ugpl.backends.opening import choose_framework
from ugpl.cli.run_options import backend_of, inherited, settings_of
from ugpl.data import generated
from ugpl.errors import UgplError
from ugpl.reports import tables
from ugpl.reports.run_report import TITLES
from ugpl.system.console import say, show
from ugpl.system.files import write_text
from ugpl.training.ablation import Plan
from ugpl.training.extension import Extension
from ugpl.training.settings import config_for


def demo(options: Namespace) -> None:
    train(Namespace(**vars(options), config=None, extend=None, until=None, data=[], model="tiny"))


def train(options: Namespace) -> None:
    given = settings_of(options)
    extension = Extension.of(options.extend, given) if options.extend else None
    if extension and not (out := options.out):
        raise UgplError("--extend leaves the first run as it is. Give a new folder as --out.")
    if extension:
        config, until = extension.config, options.until or extension.until
    else:
        usual: dict = (
            {"model": "full"} if given.get("data") else {"model": "tiny", "every": generated.EVERY}
        )
        usual |= inherited(options, given)
        framework = choose_framework(options.backend, options.device)
        out = options.out or Path("runs", f"{framework}-{(usual | given)['model']}")
        config, until = config_for(out, "train", given, **usual), options.until or "saliency"
    backend = backend_of(options, config.precision, quick=bool(config.trunk))
    for name, scores in train_run(config, out, backend, until, extension).items():
        show(f"{TITLES[name]}: {scores}")
        for dataset, score in scores.datasets.items() if len(scores.datasets) > 1 else ():
            show(f"  {dataset}: {score}")
    show(f"The run is in {out}, and its report is {out / 'report.html'}")


def ablate(options: Namespace) -> None:
    plan = Plan(options.table, options.rows, settings_of(options), options.out)
    backend = backend_of(options, plan.common["precision"], quick=bool(plan.base.trunk))
    table = plan.run(lambda config, out, until: train_run(config, out, backend, until))
    for line in tables.as_text(table).splitlines():
        show(line)
    if backend.group.is_main:
        write_text(plan.file, tables.as_csv(table))
        say(f"The table is in {plan.file}")
