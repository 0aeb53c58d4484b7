"""Class probabilities from a trained model, a patch at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch

from bfr_training.data.city import sampled_up_to
from bfr_training.data.predictions import NO_LABEL, held_out_table, prediction_table
from bfr_training.nanjing.batches import batch_for
from bfr_training.nanjing.patches import Patch, Patches
from bfr_training.nanjing.split import Role
from bfr_training.unimp.model import UniMP

TARGETS_AT_ONCE = 10_000
MAX_SCORED = 200_000  # one source row may label thousands of buildings


@torch.no_grad()
def predict(model: UniMP, patch: Patch, targets: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The targets' class probabilities, given the labels under the mask `shown`."""
    device, layers = next(model.eval().parameters()).device, model.shape.layers
    chunks = np.array_split(targets, len(targets) // TARGETS_AT_ONCE + 1)
    logits = [model(batch_for(patch, chunk, shown, layers).to(device)) for chunk in chunks]
    return torch.cat(logits).softmax(dim=1).cpu().numpy()


def predictions(model: UniMP, patch: Patch, classes: Sequence[str]) -> pa.Table:
    """The table of predictions for the tile's own nodes, with every known label shown."""
    labelled, targets = patch.roles != Role.UNLABELLED, patch.with_role(Role.UNLABELLED)
    probabilities = np.zeros((len(patch.nodes), len(classes)))
    probabilities[targets] = predict(model, patch, targets, labelled)
    labels = np.where(labelled, patch.labels, NO_LABEL)
    return prediction_table(patch.nodes, probabilities, labels, classes).filter(patch.own)


def held_out(model: UniMP, patches: Patches, classes: Sequence[str]) -> pa.Table:
    """The scorable test labels beside their probabilities, for which no label of a test row is shown."""
    tables, last_node = [], sampled_up_to(MAX_SCORED, int(patches.label_counts(Role.TEST).sum()))
    for patch in patches:
        targets, shown = patch.with_role(Role.TEST), patch.has_role(Role.TRAIN, Role.VALIDATION)
        targets = targets[patch.scorable[targets] & (patch.nodes[targets] <= last_node)]
        probabilities = predict(model, patch, targets, shown)
        tables.append(held_out_table("scattered", patch.nodes[targets], probabilities, patch.labels[targets], classes))
    return pa.concat_tables(tables)
