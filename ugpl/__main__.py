"""`python -m ugpl` is `ugpl`."""

import sys

from ugpl.cli import main

sys.exit(main())
