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
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from bfr_core.settings import TrainingSettings
from bfr_training.devices import generators_of
from bfr_training.nanjing.batches import Batch, batch_for, collate
from bfr_training.nanjing.checkpoint import Checkpoint
from bfr_training.nanjing.patches import Patch, Patches
from bfr_training.nanjing.split import MAX_VALIDATION, Role
from bfr_training.nanjing.unimp import UniMP
from bfr_training.workers import Workers

CHECKPOINT_EVERY = 100  # steps
LabelledBatch = tuple[Batch, np.ndarray]  # a batch, and its targets' labels


def class_weights(counts: np.ndarray, power: float) -> np.ndarray:
    """By class: its count to the minus `power`. Without more weight, the rare classes are never predicted."""
    return np.where(counts > 0, np.maximum(counts, 1.0) ** -power, 0)


def fit(
    model: UniMP, patches: Patches, roles: Sequence[Role], measures: int, settings: TrainingSettings, workers: Workers
) -> dict[str, Any]:
    """Train on the labels with these roles. Keep the best checkpoint, or the last if no label is left to choose by.

    Returns the `steps` taken, the `best_step` and the learning `curve`. Noise goes on the first `measures` features.
    The rest are flags.
    """
    rng = np.random.default_rng(settings.seed)
    optimiser = torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    # A running average of the weights is steadier than any one step, so a few validation labels can choose well.
    averaged = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(settings.weight_averaging))
    best, replica = deepcopy(model), workers.replicated(model)
    counts = patches.label_counts(*roles)
    weights = class_weights(counts.sum(axis=0), settings.class_weight_power)
    tile_weights = counts @ weights
    tile_weights /= tile_weights.sum()
    final = Role.VALIDATION in roles
    validation = None if final else _validation_batch(patches, settings.layers, workers.device)

    checkpoint = Checkpoint(ModuleList([model, averaged, best]), optimiser, rng, generators_of(workers.device))
    file = workers.checkpoints and workers.checkpoints / ("final.npz" if final else "progress.npz")
    if file and file.exists():
        checkpoint.restore(file)
    for step in range(checkpoint.step + 1, settings.max_steps + 1):
        checkpoint.step = step
        drawn = rng.choice(len(tile_weights), max(settings.tiles_per_step, workers.count), p=tile_weights)
        batches = [masked_batch(patches.load(patches.labelled_tiles[i]), roles, weights, rng, settings) for i in drawn]
        batch, truth = _on_device(workers.my_part(batches), workers.device)
        batch.features[:, :measures] += settings.feature_noise * torch.randn_like(batch.features[:, :measures])
        loss = cross_entropy(replica.train()(batch), truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        averaged.update_parameters(model)

        if validation and (step % settings.validate_every == 0 or step == settings.max_steps):
            scores = _validate(averaged.module, *validation, weights)
            checkpoint.curve.append({"step": step, "training_loss": loss.item(), **scores})
            if checkpoint.best_step == step:
                best.load_state_dict(averaged.module.state_dict())
            elif step - checkpoint.best_step >= settings.patience:
                break
        if file and workers.rank == 0 and step % CHECKPOINT_EVERY == 0:
            checkpoint.save(file)
    model.load_state_dict((best if validation else averaged.module).state_dict())
    return {"steps": checkpoint.step, "best_step": checkpoint.best_step, "curve": checkpoint.curve}


def masked_batch(
    patch: Patch, roles: Sequence[Role], weights: np.ndarray, rng: np.random.Generator, settings: TrainingSettings
) -> LabelledBatch:
    """A batch in which a share of the source rows is hidden, and the targets are drawn from those by class weight.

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


def _validation_batch(patches: Patches, layers: int, device: torch.device) -> tuple[Batch, Tensor] | None:
    count = patches.label_counts(Role.VALIDATION).sum()
    if not count:
        return None
    stride = ceil(count / MAX_VALIDATION)  # one source row may label thousands of buildings
    batches = [
        (batch_for(patch, targets, patch.has_role(Role.TRAIN), layers), patch.labels[targets])
        for patch in patches
        if len(targets := patch.with_role(Role.VALIDATION)[::stride])
    ]
    return _on_device(batches, device)


def _on_device(parts: Sequence[LabelledBatch], device: torch.device) -> tuple[Batch, Tensor]:
    batches, truths = zip(*parts, strict=True)
    return collate(batches).to(device), torch.from_numpy(np.concatenate(truths)).to(device)


@torch.no_grad()
def _validate(model: Module, batch: Batch, truth: Tensor, weights: np.ndarray) -> dict[str, float]:
    """The accuracy and Brier's loss. That is bounded: under cross-entropy one confident miss would stop training."""
    probabilities = model.eval()(batch).softmax(dim=1)
    errors = (probabilities - one_hot(truth, len(weights))).square().sum(dim=1)
    weight = errors.new_tensor(weights)[truth]
    return {
        "validation_loss": (errors @ weight / weight.sum()).nan_to_num().item(),
        "validation_accuracy": (probabilities.argmax(dim=1) == truth).float().mean().item(),
    }
