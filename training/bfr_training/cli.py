"""Train on the graph in a run folder, and predict every building."""

import argparse
import sys
from importlib import import_module

from bfr_core.process.program import run_program


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bfr_training", description=__doc__)
    parser.add_argument("folder", help="a run folder that `bfr run --until graph` has written")
    parser.add_argument("--parent", type=int, help=argparse.SUPPRESS)  # the run that started it
    options = parser.parse_args()
    # On Windows, a virtual environment's launcher stands between the two, and an orphan keeps its parent's id.
    watched = None if sys.platform == "win32" else options.parent
    return run_program(lambda: _train(options.folder, on_cue=bool(options.parent)), parent=watched)


def _train(folder: str, *, on_cue: bool) -> None:
    """Imports late, so that Ctrl-C is heard while PyTorch loads, and a wrong folder need not wait for it."""
    from bfr_core.contracts.training_job import TrainingJob
    from bfr_core.store.storage import Location

    if on_cue:  # the run is still at work on the graph, and sends a line when it is ready
        import_module("bfr_training.job")
        if not sys.stdin.readline():
            return
    job = TrainingJob.load(Location.of(folder) / "work")

    from bfr_training.job import run_job

    run_job(job)
