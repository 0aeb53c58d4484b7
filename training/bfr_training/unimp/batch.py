"""A batch: some target nodes, and for each layer only the nodes and edges that the targets' predictions need."""

from typing import NamedTuple

import torch
from torch import Tensor


class Hop(NamedTuple):
    """The edges of one layer. Their senders are the layer's input nodes, or else each edge describes its own sender."""

    receivers: Tensor  # (outputs,): the positions of the layer's output nodes among its input nodes
    edges: Tensor  # (2, edges): from a sender's position to an output node's
    edge_features: Tensor  # (edges, edge features)
    sender_categories: Tensor | None = None  # (edges, vocabularies): positions in each, where edges describe senders
    sender_labels: Tensor | None = None  # (edges, classes): distributions, where those senders are labelled

    def to(self, device: torch.device) -> "Hop":
        return Hop._make(None if tensor is None else tensor.to(device) for tensor in self)


class Batch(NamedTuple):
    features: Tensor  # (nodes, features), NaN where missing
    hops: list[Hop]  # in the order of the layers
    shown_labels: Tensor | None = None  # (nodes,): a class's position, or negative where the label is masked or absent

    def to(self, device: torch.device) -> "Batch":
        labels = None if self.shown_labels is None else self.shown_labels.to(device)
        return Batch(self.features.to(device), [hop.to(device) for hop in self.hops], labels)
