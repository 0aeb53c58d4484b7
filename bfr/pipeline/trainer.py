"""Runs the trainer in a process of its own, which does not outlive this one."""

import os
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

from bfr_core.errors import InputError, RunFailure
from bfr_core.process.children import end_process
from bfr_core.process.program import BAD_INPUT
from bfr_core.store.storage import Location

SIGKILL = 9  # Python on Windows has no name for it


class Trainer:
    """The process may be started early, to load PyTorch while other stages run."""

    def __init__(self, folder: Location) -> None:
        self._folder, self._held = folder, ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process or not find_spec("torch_geometric"):
            return
        command = [sys.executable, "-P", "-m", "bfr_training", str(self._folder), f"--parent={os.getpid()}"]
        scratch = self._held.enter_context(TemporaryDirectory(prefix="bfr-"))  # a killed trainer cannot remove its own
        # Threads that spin while they wait are many times slower on a machine that has other work.
        env = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "TMPDIR": scratch, "PYTHONIOENCODING": "utf-8"}
        process = subprocess.Popen(command, env=env, stdin=PIPE, stdout=DEVNULL, stderr=PIPE)
        self._process = self._held.enter_context(process)
        self._held.callback(end_process, process)

    def train(self) -> None:
        """Does the job that the run folder holds."""
        self.start()
        if not self._process:
            raise InputError(
                f"The graph is ready, but this machine has no PyTorch. Run `python -m bfr_training {self._folder}` "
                "on one that has, and then this command again."
            )
        said = self._process.communicate(b"\n")[1].decode(errors="replace")
        if self._process.returncode:
            raise _failure(self._process.returncode, said)

    def close(self) -> None:
        self._held.close()


def _failure(status: int, said: str) -> Exception:
    if status < 0:
        cause = ", most often for memory" if -status == SIGKILL else ""
        return RunFailure(
            f"The trainer was killed by signal {-status}{cause}. Run again, and it goes on from its checkpoint."
        )
    last_line = said.strip().rpartition("\n")[2]
    if not last_line.startswith("bfr: "):  # a fault in bfr, with its traceback
        return RuntimeError(f"Training failed with status {status}.\n{said}")
    message = last_line.removeprefix("bfr: ")
    return InputError(message) if status == BAD_INPUT else RunFailure(f"Training did not finish. {message}")
