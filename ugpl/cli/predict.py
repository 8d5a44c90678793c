"""`ugpl predict` writes saliency maps."""

from argparse import Namespace

from ugpl.api.predict import write_predictions
from ugpl.inference.engine import open_engine
from ugpl.rendering.extra_outputs import ExtraOutputs
from ugpl.system.console import say, show


def predict(options: Namespace) -> None:
    place = options.backend, options.device, options.precision, options.compile
    engine = open_engine(options.weights, *place, trunk=options.trunk, fast=options.fast)
    say(f"Using {engine}.")
    extras = ExtraOutputs(options.overlay, options.cutouts)
    write_predictions(options.source, engine, options.out, options.flow, options.split, extras)
    show(f"The maps are in {options.out}")
