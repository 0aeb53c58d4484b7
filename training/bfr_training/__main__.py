import sys

from bfr_training.job import main

sys.exit(main())
