"""The one training loop: it trains the paper's UniMP, pretrains the shipped one, and fine-tunes that to a city."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from bfr_core.store.storage import Location
from bfr_training.devices import generators_of
from bfr_training.unimp.checkpoint import Checkpoint
from bfr_training.workers import Workers

CHECKPOINT_EVERY = 100  # steps
WARM_UP = 0.15  # the share of the steps over which an annealed rate rises


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    anneals: bool = False  # whether the rate rises and then falls to 0 along a cosine
    weight_decay: float = 0
    decoupled_decay: bool = False  # as in AdamW
    weight_averaging: float = 0  # the decay of a running average of the weights, which is then the result
    validate_every: int = 1
    patience: int = 0  # the steps after the best validation loss at which training stops

    def rate_at(self, step: int) -> float:
        """Return the learning rate of a step, counted from 1."""
        progress = (step - 0.5) / self.steps
        factor = min(progress / WARM_UP, (1 + np.cos(np.pi * (progress - WARM_UP) / (1 - WARM_UP))) / 2)
        return self.learning_rate * (float(factor) if self.anneals else 1)


def fit(
    model: Module,
    loss_of_batch: Callable[[Module, np.random.Generator], Tensor],
    schedule: Schedule,
    rng: np.random.Generator,
    workers: Workers,
    validate: Callable[[Module], dict[str, float]] | None = None,
    checkpoint_file: Location | None = None,
) -> dict[str, Any]:
    """Train the model's unfrozen weights in place with Adam, on the mean of the workers' gradients.

    `loss_of_batch` draws a batch and returns the model's loss on it. `validate` returns scores, and the weights with
    the lowest `validation_loss` are kept; without it, the last are. A fit goes on from its `checkpoint_file`.
    Returns the `steps` taken, the `best_step` and the learning `curve`.
    """
    adam = torch.optim.AdamW if schedule.decoupled_decay else torch.optim.Adam
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimiser = adam(trained, weight_decay=schedule.weight_decay, fused=True)
    # A running average of the weights is steadier than any one step, so a few validation labels can choose well.
    average_of = get_ema_multi_avg_fn(schedule.weight_averaging)
    averaged = AveragedModel(model, multi_avg_fn=average_of) if schedule.weight_averaging else None
    result = averaged.module if averaged else model
    best, replica = deepcopy(model) if validate else result, workers.replicated(model)

    checkpoint = Checkpoint(ModuleList([model, averaged or model, best]), optimiser, rng, generators_of(workers.device))
    if checkpoint_file and checkpoint_file.exists():
        checkpoint.restore(checkpoint_file)
    for step in range(checkpoint.step + 1, schedule.steps + 1):
        checkpoint.step, optimiser.param_groups[0]["lr"] = step, schedule.rate_at(step)
        loss = loss_of_batch(replica.train(), rng)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if averaged:
            averaged.update_parameters(model)

        if validate and (step % schedule.validate_every == 0 or step == schedule.steps):
            checkpoint.curve.append({"step": step, "training_loss": loss.item(), **validate(result.eval())})
            if checkpoint.best_step == step:
                best.load_state_dict(result.state_dict())
            elif step - checkpoint.best_step >= schedule.patience:
                break
        if checkpoint_file and workers.rank == 0 and step % CHECKPOINT_EVERY == 0:
            checkpoint.save(checkpoint_file)
    model.eval().load_state_dict(best.state_dict())
    return {"steps": checkpoint.step, "best_step": checkpoint.best_step, "curve": checkpoint.curve}


def partial_label_losses(logits: Tensor, allowed: Tensor) -> Tensor:
    """Return each row's cross-entropy, where a label may allow several classes. Both have shape (rows, classes)."""
    return logits.logsumexp(dim=1) - logits.masked_fill(~allowed, -torch.inf).logsumexp(dim=1)
