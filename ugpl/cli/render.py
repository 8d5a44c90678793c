"""`ugpl render` writes labels or maps in other formats."""

from argparse import Namespace

from ugpl.api.render import render as render_maps
from ugpl.system.console import show


def render(options: Namespace) -> None:
    render_maps(options.maps, options.source, options.forms, options.out, options.object)
    show(f"The files are in {options.out}")
