"""Masked-label training: hide some labels, show the rest, and take the loss on the hidden ones alone."""

from collections.abc import Sequence
from copy import deepcopy
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.nn.functional import cross_entropy, one_hot
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from bfr_core.settings import TrainingSettings
from bfr_training.nanjing.batches import Batch, batch_for, joined
from bfr_training.nanjing.patches import Patch, Patches
from bfr_training.nanjing.progress import Progress
from bfr_training.nanjing.split import MAX_VALIDATION, Role
from bfr_training.nanjing.unimp import UniMP
from bfr_training.workers import Workers

CHECKPOINT_EVERY = 100  # steps
LabelledBatch = tuple[Batch, np.ndarray]  # a batch, and its targets' labels


def class_weights(labels: np.ndarray, classes: int, power: float) -> np.ndarray:
    """Without more weight, the rare classes are never predicted."""
    counts = np.bincount(labels, minlength=classes)
    return np.where(counts > 0, np.maximum(counts, 1.0) ** -power, 0)


def fit(
    model: UniMP, patches: Patches, roles: Sequence[Role], measures: int, settings: TrainingSettings, workers: Workers
) -> dict[str, Any]:
    """Train on the labels with these roles. Keep the best checkpoint, or the last if no label is left to choose by.

    Noise goes on the first `measures` features. The rest are flags.
    """
    rng = np.random.default_rng(settings.seed)
    optimiser = torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    # A running average of the weights is steadier than any one step, so a few validation labels can choose well.
    averaged, best = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(settings.weight_averaging)), deepcopy(model)
    labels = [patch.labels[patch.with_role(*roles)] for patch in patches]
    weights = class_weights(np.concatenate(labels), model.classes, settings.class_weight_power)
    supply = np.array([weights[in_tile].sum() for in_tile in labels])
    final = Role.VALIDATION in roles
    validation = None if final else _validation(patches, settings.layers, workers.device)

    progress = Progress(ModuleList([model, averaged, best]), optimiser, rng)
    checkpoint = workers.checkpoints and workers.checkpoints / ("final.npz" if final else "progress.npz")
    if checkpoint and checkpoint.exists():
        progress.restore(checkpoint)
    for step in range(progress.step + 1, settings.max_steps + 1):
        progress.step = step
        drawn = rng.choice(len(supply), max(settings.tiles_per_step, workers.count), p=supply / supply.sum())
        batches = [masked_batch(patches.load(i), roles, weights, rng, settings) for i in drawn]
        batch, truth = _together(workers.my_part(batches), workers.device)
        batch.features[:, :measures] += settings.feature_noise * torch.randn_like(batch.features[:, :measures])
        loss = cross_entropy(model.train()(batch), truth)
        optimiser.zero_grad()
        loss.backward()
        _average_gradients(model, workers)
        optimiser.step()
        averaged.update_parameters(model)

        if validation and (step % settings.validate_every == 0 or step == settings.max_steps):
            scores = _validate(averaged.module, *validation, weights)
            progress.curve.append({"step": step, "training_loss": loss.item(), **scores})
            if progress.best_step == step:
                best.load_state_dict(averaged.module.state_dict())
            elif step - progress.best_step >= settings.patience:
                break
        if checkpoint and workers.rank == 0 and step % CHECKPOINT_EVERY == 0:
            progress.save(checkpoint)
    model.load_state_dict((best if validation else averaged.module).state_dict())
    return {"steps": progress.step, "best_step": progress.best_step, "curve": progress.curve}


def _average_gradients(model: Module, workers: Workers) -> None:
    if workers.count > 1:
        gradients = [weights.grad for weights in model.parameters() if weights.grad is not None]
        mean = workers.summed(parameters_to_vector(gradients)) / workers.count
        vector_to_parameters(mean, gradients)


def masked_batch(
    patch: Patch, roles: Sequence[Role], weights: np.ndarray, rng: np.random.Generator, settings: TrainingSettings
) -> LabelledBatch:
    """Hide a share of the source rows, and draw the targets from those by their class's weight.

    The share is hidden first and alike for every class. Were the targets drawn first, the few labels of a rare class
    would nearly always be among them, and the model would not learn what it means to be shown one.
    """

    def draw(nodes: np.ndarray, count: int) -> np.ndarray:
        weight = weights[patch.labels[nodes]]
        return rng.choice(nodes, count, p=weight / weight.sum())

    own = patch.with_role(*roles)
    hidden_rows = rng.random(patch.source_rows.max() + 1) < settings.hidden_share
    if not hidden_rows[patch.source_rows[own]].any():
        hidden_rows[patch.source_rows[draw(own, 1)]] = True
    hidden = hidden_rows[patch.source_rows]
    targets = draw(own[hidden[own]], ceil(settings.labels_per_step / settings.tiles_per_step))
    return batch_for(patch, targets, patch.has_role(*roles) & ~hidden, settings.layers), patch.labels[targets]


def _validation(patches: Patches, layers: int, device: torch.device) -> tuple[Batch, Tensor] | None:
    count = sum(len(patch.with_role(Role.VALIDATION)) for patch in patches)
    if not count:
        return None
    stride = ceil(count / MAX_VALIDATION)  # one source row may label thousands of buildings
    batches = [
        (batch_for(patch, targets, patch.has_role(Role.TRAIN), layers), patch.labels[targets])
        for patch in patches
        if len(targets := patch.with_role(Role.VALIDATION)[::stride])
    ]
    return _together(batches, device)


def _together(parts: Sequence[LabelledBatch], device: torch.device) -> tuple[Batch, Tensor]:
    batches, truths = zip(*parts, strict=True)
    return joined(batches).to(device), torch.from_numpy(np.concatenate(truths)).to(device)


@torch.no_grad()
def _validate(model: Module, batch: Batch, truth: Tensor, weights: np.ndarray) -> dict[str, float]:
    """The loss is Brier's, which is bounded: under cross-entropy one rare, confident miss would stop training."""
    probabilities = model.eval()(batch).softmax(dim=1)
    errors = (probabilities - one_hot(truth, len(weights))).square().sum(dim=1)
    weight = errors.new_tensor(weights)[truth]
    return {
        "validation_loss": (errors @ weight / weight.sum()).nan_to_num().item(),
        "validation_accuracy": (probabilities.argmax(dim=1) == truth).float().mean().item(),
    }
