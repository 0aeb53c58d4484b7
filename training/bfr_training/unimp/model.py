"""UniMP: graph-transformer layers with gated residuals, over features to which the shown labels are added.

It follows Shi et al. (2021), and equations 7 to 10 of the Nanjing paper.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch_geometric.nn import MaskLabel, TransformerConv

from bfr_training.unimp.batch import Batch, Hop

MIN_DEVIATION, MAX_DEVIATIONS = 0.1, 6


@dataclass(frozen=True)
class Architecture:
    features: int
    edge_features: int
    classes: int
    encoder_widths: tuple[int, ...]  # one is the paper's linear embedding, and more make a perceptron
    layers: int
    heads: int
    head_width: int
    dropout: float
    feature_noise: float  # in standard deviations, in training
    noisy_features: int  # the leading features that get the noise
    missing_indicators: tuple[int, ...] = ()  # the features whose absence is an input of its own
    # The sizes of the vocabularies that describe a sender, where edges do that and senders are no nodes of the batch.
    sender_vocabularies: tuple[int, ...] = ()
    # Whether each layer's output is joined to its input, for linear heads. In the paper the last layer is the head.
    jumping_knowledge: bool = False

    @property
    def width(self) -> int:
        return self.heads * self.head_width


class Standardise(nn.Module):
    """Scale features to standard deviations. A missing value becomes the mean, as does all of a feature never seen."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    def fit(self, values: np.ndarray) -> None:
        present = np.ma.masked_invalid(values.astype(float))
        self.mean.copy_(torch.tensor(present.mean(axis=0).filled(0)))
        self.deviation.copy_(torch.tensor(present.std(axis=0).filled(np.inf)).clamp(min=MIN_DEVIATION))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.deviation).nan_to_num_().clamp_(-MAX_DEVIATIONS, MAX_DEVIATIONS)


class SenderEncoder(nn.Module):
    """Embed the sender that each edge describes, together with the edge's own features."""

    first_words: Tensor  # where each vocabulary starts in the one table of embeddings

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.numbers = nn.Linear(shape.edge_features, shape.width)
        self.categories = nn.EmbeddingBag(sum(shape.sender_vocabularies), shape.width, mode="sum")
        nn.init.normal_(self.categories.weight, std=0.1)
        self.register_buffer("first_words", torch.tensor(np.cumsum([0, *shape.sender_vocabularies[:-1]])))

    def forward(self, hop: Hop) -> Tensor:
        assert hop.sender_categories is not None
        return self.numbers(hop.edge_features) + self.categories(hop.sender_categories + self.first_words)


class GraphLayer(nn.Module):
    """Attention over incoming edges and a gated residual. Then LayerNorm and ReLU, unless it gives the logits."""

    def __init__(self, shape: Architecture, input_width: int, *, gives_logits: bool = False) -> None:
        super().__init__()
        self.encode_senders = SenderEncoder(shape) if shape.sender_vocabularies else None
        self.conv = TransformerConv(
            (shape.width if self.encode_senders else input_width, input_width),
            shape.classes if gives_logits else shape.head_width,
            shape.heads,
            concat=not gives_logits,
            beta=True,
            edge_dim=None if self.encode_senders else shape.edge_features,
        )
        self.activate = nn.Identity() if gives_logits else nn.Sequential(nn.LayerNorm(shape.width), nn.ReLU())

    def forward(self, x: Tensor, hop: Hop, embedded_labels: Tensor | float = 0) -> Tensor:
        """Return a row for each of the hop's receivers. `embedded_labels` are added to senders that edges describe."""
        if self.encode_senders:
            senders = gelu(self.encode_senders(hop) + embedded_labels)
            return self.activate(self.conv((senders, x[hop.receivers]), hop.edges))
        return self.activate(self.conv((x, x[hop.receivers]), hop.edges, hop.edge_features))


class UniMP(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape, self.standardise, self.dropout = shape, Standardise(shape.features), nn.Dropout(shape.dropout)
        widths = (shape.features + len(shape.missing_indicators), *shape.encoder_widths)
        self.encoder = nn.ModuleList(nn.Linear(*sides) for sides in pairwise(widths))
        self.add_labels = MaskLabel(shape.classes, shape.width)
        inputs = [widths[-1] + shape.jumping_knowledge * layer * shape.width for layer in range(shape.layers)]
        self.hidden = nn.ModuleList(GraphLayer(shape, width) for width in inputs[:-1])
        self.last = GraphLayer(shape, inputs[-1], gives_logits=not shape.jumping_knowledge)
        if shape.jumping_knowledge:
            self.head, self.last_head = nn.Linear(inputs[-1], shape.classes), nn.Linear(shape.width, shape.classes)

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits of the batch's targets, shape (targets, classes)."""
        embedding, last_hop = self.embed(self.scale(batch.features), batch), batch.hops[-1]
        logits = self.last_logits(embedding, last_hop)
        return logits + self.head(embedding[last_hop.receivers]) if self.shape.jumping_knowledge else logits

    def scale(self, features: Tensor) -> Tensor:
        """Standardise the features, add noise in training, and append the missing-value indicators."""
        scaled, shape = self.standardise(features), self.shape
        if self.training and shape.feature_noise:
            noisy = scaled[:, : shape.noisy_features]
            noisy += shape.feature_noise * torch.randn_like(noisy)
        return torch.cat([scaled, 2.0 * features[:, list(shape.missing_indicators)].isnan()], dim=1)

    def embed(self, scaled_features: Tensor, batch: Batch) -> Tensor:
        """Apply the encoder and every layer but the last. Returns a row for each input node of the last."""
        x = self.encoder[0](scaled_features)
        for linear in self.encoder[1:]:
            x = linear(self.dropout(gelu(x)))
        x = gelu(x) if len(self.encoder) > 1 else x
        if batch.shown_labels is not None:
            x = self.add_labels(x, batch.shown_labels, batch.shown_labels >= 0)
        for layer, hop in zip(self.hidden, batch.hops, strict=False):
            output = layer(x, hop)
            x = torch.cat([x[hop.receivers], output], dim=1) if self.shape.jumping_knowledge else self.dropout(output)
        return x

    def last_logits(self, embedding: Tensor, hop: Hop) -> Tensor:
        """Return the last layer's part of the logits. With jumping knowledge it is 0 for a target that has no edge."""
        labels = 0 if hop.sender_labels is None else hop.sender_labels @ self.add_labels.emb.weight
        output = self.last(embedding, hop, labels)
        if not self.shape.jumping_knowledge:
            return output
        return self.last_head(output) * torch.isin(torch.arange(len(output)).to(hop.edges), hop.edges[1])[:, None]
