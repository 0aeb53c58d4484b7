"""Growing trees with LightGBM, which runs in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from subprocess import PIPE
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import torch

from bfr_core.errors import RunFailure
from bfr_training.pretrain import lightgbm_process


@dataclass(frozen=True)
class TreeGrower:
    requests: IO[bytes]
    answers: IO[bytes]
    complaints: IO[bytes]

    def grow(self, options: dict[str, Any], rounds: int, inputs: np.ndarray, **examples: np.ndarray) -> np.ndarray:
        """The trees, in LightGBM's own text.

        The examples have `targets` and `weights`, or else the `start` of their logits and their `allowed` classes.
        """
        request = {"options": json.dumps(options), "rounds": rounds, "inputs": inputs, **examples}
        with suppress(OSError):  # it has ended, and so gives no answer
            lightgbm_process.send(self.requests, request)
        if answer := lightgbm_process.receive(self.answers):
            return answer["trees"]
        self.complaints.seek(0)
        last_line = self.complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise RunFailure(f"LightGBM did not finish. {last_line or 'It was killed, most often for memory.'}")


@contextmanager
def tree_grower() -> Iterator[TreeGrower]:
    """It loads LightGBM while the caller goes on. `multiprocessing` would import the caller's script, and PyTorch."""
    command = [sys.executable, "-P", lightgbm_process.__file__]
    env = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with TemporaryFile() as complaints:
        process = subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, stderr=complaints)
        try:
            assert process.stdin
            assert process.stdout
            yield TreeGrower(process.stdin, process.stdout, complaints)
        finally:
            process.kill()
            process.communicate()
