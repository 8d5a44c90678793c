"""`python torch_ref/train.py [options]` is `ugpl train --backend torch [options]`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python puts this folder first, where it would hide packages. The root belongs there.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from ugpl.cli import main

    sys.exit(main(["train", "--backend", "torch", *sys.argv[1:]]))
