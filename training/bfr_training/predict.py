"""Class probabilities from a trained model, a patch at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch

from bfr_core.storage import Location
from bfr_core.tables import VERDICTS
from bfr_training.batches import batch_for
from bfr_training.patches import Patch, Patches
from bfr_training.split import Role
from bfr_training.unimp import UniMP

TARGETS_AT_ONCE = 10_000


@torch.no_grad()
def probabilities(model: UniMP, patch: Patch, targets: np.ndarray, shown: np.ndarray) -> np.ndarray:
    device, layers = next(model.eval().parameters()).device, len(model.hidden) + 1
    chunks = np.array_split(targets, len(targets) // TARGETS_AT_ONCE + 1)
    scores = [model(batch_for(patch, chunk, shown, layers).to(device)) for chunk in chunks]
    return torch.cat(scores).softmax(dim=1).cpu().numpy()


def write_predictions(model: UniMP, patches: Patches, classes: Sequence[str], file: Location) -> None:
    """Every known label is shown, and wins for its own building."""
    schema = VERDICTS.append(pa.field("probabilities", pa.list_(pa.float32(), len(classes))))
    with file.table_writer(schema) as writer:
        for patch in patches:
            labelled, targets = patch.roles != Role.UNLABELLED, patch.with_role(Role.UNLABELLED)
            chances = np.eye(len(classes), dtype=np.float32)[patch.labels]
            chances[targets] = probabilities(model, patch, targets, labelled)
            table = {
                "node": patch.nodes,
                "type": pa.array(classes).take(chances.argmax(axis=1)),
                "confidence": chances.max(axis=1),
                "source": np.where(labelled, "label", "model"),
                "probabilities": _as_lists(chances),
            }
            writer.write_table(pa.table(table, schema).filter(patch.own))


def held_out(model: UniMP, patches: Patches, classes: Sequence[str]) -> pa.Table:
    """The test labels beside the probabilities that they are scored with, for which none of them is shown."""
    tables = []
    for patch in patches:
        targets, shown = patch.with_role(Role.TEST), np.isin(patch.roles, [Role.TRAIN, Role.VALIDATION])
        chances = probabilities(model, patch, targets, shown)
        label, guess = (pa.array(classes).take(ranks) for ranks in (patch.labels[targets], chances.argmax(axis=1)))
        tables.append(
            pa.table({"node": patch.nodes[targets], "label": label, "type": guess, "probabilities": _as_lists(chances)})
        )
    return pa.concat_tables(tables)


def _as_lists(chances: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(chances.ravel(), chances.shape[1])
