"""`bfr pois` under spark-submit."""

import sys

from bfr.cli import main

sys.exit(main(["pois", *sys.argv[1:]]))
