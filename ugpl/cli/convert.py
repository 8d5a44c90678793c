"""`ugpl convert` and `ugpl export` write a checkpoint in another format."""

from argparse import Namespace

from ugpl.api.convert import convert_file, export_file
from ugpl.errors import UgplError
from ugpl.formats.shipped import SHIPPED_LABELER, weights_path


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
