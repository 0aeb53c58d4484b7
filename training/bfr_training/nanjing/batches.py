"""Batches from patches: the targets with their neighbourhoods, hop by hop."""

from collections.abc import Sequence

import numpy as np
import torch

from bfr_training.data.predictions import NO_LABEL
from bfr_training.nanjing.patches import Patch
from bfr_training.unimp.batch import Batch, Hop


def batch_for(patch: Patch, targets: np.ndarray, shown: np.ndarray, layers: int) -> Batch:
    """The targets' neighbourhoods. The labels under the mask `shown` are inputs, except the targets' own."""
    labels = np.where(shown, patch.labels, NO_LABEL)
    labels[targets] = NO_LABEL
    nodes, hops = targets, []
    for _ in range(layers):
        degree = patch.first_edge[nodes + 1] - patch.first_edge[nodes]
        receiver = np.arange(len(nodes)).repeat(degree)
        nth_edge = np.arange(len(receiver)) - (np.cumsum(degree) - degree)[receiver]
        edges = patch.first_edge[nodes][receiver] + nth_edge
        inputs, position = np.unique(np.concatenate([nodes, patch.neighbours[edges]]), return_inverse=True)
        own, sender = np.split(position, [len(nodes)])
        hops.append(Hop(*map(torch.from_numpy, (own, np.stack([sender, receiver]), patch.edge_features[edges]))))
        nodes = inputs
    return Batch(torch.from_numpy(patch.features[nodes]), hops[::-1], torch.from_numpy(labels[nodes]))


def collate(batches: Sequence[Batch]) -> Batch:
    """The batches as one: the disjoint union of their graphs."""
    hops, sizes = [], [len(batch.features) for batch in batches]
    for layer in zip(*(batch.hops for batch in batches), strict=True):
        outputs = [len(hop.receivers) for hop in layer]
        offsets = torch.from_numpy(np.cumsum([[0, *sizes[:-1]], [0, *outputs[:-1]]], axis=1))
        hops.append(
            Hop(
                torch.cat([hop.receivers + offsets[0, i] for i, hop in enumerate(layer)]),
                torch.cat([hop.edges + offsets[:, i, None] for i, hop in enumerate(layer)], dim=1),
                torch.cat([hop.edge_features for hop in layer]),
            )
        )
        sizes = outputs
    labels = [batch.shown_labels for batch in batches if batch.shown_labels is not None]
    return Batch(torch.cat([batch.features for batch in batches]), hops, torch.cat(labels))
