"""The program that grows trees. It never loads PyTorch, since on macOS two copies of OpenMP crash a process.

It reads a request from its standard input, writes the trees to its standard output, and ends when its input does.
"""

import io
import json
import os
import signal
import sys
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

import numpy as np

LENGTH_BYTES = 8


def send(stream: IO[bytes], arrays: dict[str, Any]) -> None:
    np.savez(content := io.BytesIO(), **arrays)
    stream.write(content.tell().to_bytes(LENGTH_BYTES))
    stream.write(content.getbuffer())
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, np.ndarray] | None:
    """None if the stream ends first."""
    length = int.from_bytes(stream.read(LENGTH_BYTES))
    content = stream.read(length)
    return dict(np.load(io.BytesIO(content), allow_pickle=False)) if content and len(content) == length else None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the program that started this one
    # LightGBM takes both as optional. They are slow to load, and scikit-learn has an OpenMP of its own.
    sys.modules.update(sklearn=None, pandas=None)  # type: ignore[call-overload]
    import lightgbm

    answers, sys.stdout = sys.stdout.buffer, sys.stderr  # LightGBM prints what it has to say
    requests = SimpleQueue[dict[str, np.ndarray]]()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    while request := requests.get():
        options = json.loads(request["options"].item())
        if "allowed" in request:
            options["objective"] = _partial_label_objective(request["start"], request["allowed"])
        examples = lightgbm.Dataset(request["inputs"], request.get("targets"), weight=request.get("weights"))
        booster = lightgbm.train(options, examples, int(request["rounds"]))
        send(answers, {"trees": np.array(booster.model_to_string().encode())})


def _listen(requests: SimpleQueue) -> None:
    """Ends the process with its input, even while trees grow, so that it outlives no program that was killed."""
    # A stream of its own, since Python cannot end while a thread waits on `sys.stdin`.
    with os.fdopen(sys.stdin.fileno(), "rb", closefd=False) as stream:
        while request := receive(stream):
            requests.put(request)
    os._exit(0)


def _partial_label_objective(start: np.ndarray, allowed: np.ndarray) -> Callable:
    """The gradient and the Hessian of minus the logarithm of the allowed classes' probability."""
    from scipy.special import softmax

    def objective(logits: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        probabilities = softmax(logits.astype(np.float32).reshape(start.shape) + start, axis=1)
        posterior = (probabilities + 1e-12) * allowed
        posterior /= posterior.sum(axis=1, keepdims=True)
        return probabilities - posterior, probabilities * (1 - probabilities) + 1e-6

    return objective


if __name__ == "__main__":
    main()
