"""Masked-label training: hide some labels, show the rest, and take the loss on the hidden ones alone."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.functional import cross_entropy, one_hot

from bfr_core.settings import TrainingSettings
from bfr_training.nanjing.batches import batch_for, collate
from bfr_training.nanjing.patches import Patch, Patches
from bfr_training.nanjing.split import MAX_VALIDATION, Role
from bfr_training.unimp import loop
from bfr_training.unimp.batch import Batch
from bfr_training.unimp.model import Architecture, UniMP
from bfr_training.workers import Workers

LabelledBatch = tuple[Batch, np.ndarray]  # a batch, and its targets' labels


def class_weights(counts: np.ndarray, power: float) -> np.ndarray:
    """By class: its count to the minus `power`. Without more weight, the rare classes are never predicted."""
    return np.where(counts > 0, np.maximum(counts, 1.0) ** -power, 0)


def new_network(patch: Patch, measures: int, classes: int, settings: TrainingSettings) -> UniMP:
    """Return UniMP with the paper's layers. Noise goes on the first `measures` features, since the rest are flags."""
    shape = Architecture(
        features=patch.features.shape[1],
        edge_features=patch.edge_features.shape[1],
        classes=classes,
        encoder_widths=(settings.heads * settings.head_width,),
        layers=settings.layers,
        heads=settings.heads,
        head_width=settings.head_width,
        dropout=settings.dropout,
        feature_noise=settings.feature_noise,
        noisy_features=measures,
    )
    return UniMP(shape)


def fit(
    model: UniMP, patches: Patches, roles: Sequence[Role], settings: TrainingSettings, workers: Workers
) -> dict[str, Any]:
    """Train on the labels with these roles. Keep the best checkpoint, or the last if no label is left to choose by.

    Returns the `steps` taken, the `best_step` and the learning `curve`.
    """
    counts = patches.label_counts(*roles)
    weights = class_weights(counts.sum(axis=0), settings.class_weight_power)
    tile_weights = counts @ weights
    tile_weights /= tile_weights.sum()

    def loss_of_batch(replica: Module, rng: np.random.Generator) -> Tensor:
        drawn = rng.choice(len(tile_weights), max(settings.tiles_per_step, workers.count), p=tile_weights)
        batches = [masked_batch(patches.load(patches.labelled_tiles[i]), roles, weights, rng, settings) for i in drawn]
        batch, truth = _on_device(workers.my_part(batches), workers.device)
        return cross_entropy(replica(batch), truth)

    schedule = loop.Schedule(
        settings.max_steps,
        settings.learning_rate,
        weight_decay=settings.weight_decay,
        weight_averaging=settings.weight_averaging,
        validate_every=settings.validate_every,
        patience=settings.patience,
    )
    final = Role.VALIDATION in roles
    validation = None if final else _validation_batch(patches, settings.layers, workers.device)
    validate = partial(_validate, *validation, weights) if validation else None
    file = workers.checkpoints and workers.checkpoints / ("final.npz" if final else "progress.npz")
    return loop.fit(model, loss_of_batch, schedule, np.random.default_rng(settings.seed), workers, validate, file)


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
def _validate(batch: Batch, truth: Tensor, weights: np.ndarray, model: Module) -> dict[str, float]:
    """The accuracy and Brier's loss. That is bounded: under cross-entropy one confident miss would stop training."""
    probabilities = model(batch).softmax(dim=1)
    errors = (probabilities - one_hot(truth, len(weights))).square().sum(dim=1)
    weight = errors.new_tensor(weights)[truth]
    return {
        "validation_loss": (errors @ weight / weight.sum()).nan_to_num().item(),
        "validation_accuracy": (probabilities.argmax(dim=1) == truth).float().mean().item(),
    }
