"""`bfr run` under spark-submit."""

import sys

from bfr.cli import main

sys.exit(main(["run", *sys.argv[1:]]))
