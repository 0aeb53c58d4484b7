"""The learners in a model file of format 1: one-layer networks, and boosting stages that each correct the one before.

They predict as they did without labels. They have no label layer, so labels reach a prediction through the votes.
"""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn.functional import gelu
from torch_geometric.nn import TransformerConv

from bfr_core.contracts.features import CONTACT_REACH
from bfr_core.store.storage import Arrays
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.edges import AREA, WIDTH
from bfr_training.best.ensemble import Encoding, Ensemble, Trace
from bfr_training.best.read_off import transition
from bfr_training.best.trees import Trees
from bfr_training.data.buildings import NO_NODE, NO_PARCEL, SHAPE, Buildings
from bfr_training.data.inputs import model_inputs
from bfr_training.unimp.batch import Batch
from bfr_training.unimp.model import Standardise, UniMP

PROBABILITY_FLOOR = 1e-4


class OneLayerUniMP(nn.Module):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        inputs, classes = len(arrays["scale_inputs.mean"]), len(arrays["output.bias"])
        self.scale_inputs, self.scale_looks = Standardise(inputs), Standardise(len(SHAPE))
        self.embed, self.embed_sender = nn.Linear(inputs, 160), nn.Linear(len(SHAPE), 32)
        self.attend = TransformerConv((32, 160), 8, 4, edge_dim=12, root_weight=False)
        self.hidden, self.output = nn.Linear(192, 64), nn.Linear(96, classes)
        self.load_state_dict({name: torch.tensor(arrays[name], dtype=torch.float32) for name in self.state_dict()})

    def forward(self, inputs: Tensor, receivers: Tensor, shapes: Tensor, features: Tensor) -> Tensor:
        """Each building's embedding, which `output` turns into logits."""
        own, senders = gelu(self.embed(self.scale_inputs(inputs))), self.embed_sender(self.scale_looks(shapes))
        message = self.attend((senders, own), torch.stack([torch.arange(len(receivers)), receivers]), features)
        return torch.cat([gelu(self.hidden(torch.cat([own, message], 1))), message], 1)


@dataclass(frozen=True)
class Format1Ensemble(Ensemble):
    stage_schemes: tuple[Scheme, ...] = ()  # of the boosting stages
    gives_reasons: ClassVar[bool] = False

    @property
    def unimps(self) -> list[UniMP]:
        return []

    def description(self) -> dict[str, Any]:
        return super().description() | {"format_1_stages": [asdict(scheme) for scheme in self.stage_schemes]}

    @torch.no_grad()
    def trace(self, batch: Buildings) -> tuple[Encoding, Trace]:
        # An input called no_x marks where x is missing.
        inputs = model_inputs(batch.columns, [name.removeprefix("no_") for name in self.inputs])
        inputs = np.where([name.startswith("no_") for name in self.inputs], np.isnan(inputs), inputs)
        tensors = [torch.from_numpy(array) for array in (inputs, *_edges(batch))]
        embeddings = [network(*tensors) for network in self._one_layer_networks]
        logits = [
            network.output(embedding).log_softmax(1)
            for network, embedding in zip(self._one_layer_networks, embeddings, strict=True)
        ]
        mixed = np.mean(logits, axis=0)
        if self.tree_share:
            mixed += self.tree_share * (self._boosted(inputs, batch) - mixed)
        no_other = [(0, 0), (0, len(self.scheme.types) - len(self.scheme.classes))]
        log_probabilities = np.pad(log_softmax(mixed, axis=1), no_other, constant_values=-30)
        scaled = self._one_layer_networks[0].scale_inputs(tensors[0])
        no_leaves = np.zeros((len(inputs), 0), np.uint8)
        encoding = Encoding(log_probabilities, scaled.numpy(), torch.cat(embeddings, dim=1).numpy(), no_leaves)
        return encoding, Trace(Batch(tensors[0], []), no_leaves)

    def _boosted(self, inputs: np.ndarray, buildings: Buildings) -> np.ndarray:
        logits, before = np.zeros((len(inputs), 0)), None
        for scheme, stage, trees in zip(self.stage_schemes, self.stages, self._boosters, strict=True):
            start = np.zeros((len(inputs), len(scheme.classes)))
            if before:
                shares = transition(before, scheme, buildings.columns)[:, : len(before.classes), : len(scheme.classes)]
                start = np.einsum("nj,njk->nk", np.exp(logits), shares)
            own = trees.logits(np.column_stack([inputs, logits]).astype(np.float32))
            logits, before = log_softmax(stage["trust"] * np.log(start + PROBABILITY_FLOOR) + own, axis=1), scheme
        return logits

    @cached_property
    def _boosters(self) -> list[Trees]:
        return [Trees(arrays) for arrays in self.stages]

    @cached_property
    def _one_layer_networks(self) -> list[OneLayerUniMP]:
        return [OneLayerUniMP(arrays).eval() for arrays in self.networks]


def _edges(buildings: Buildings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each building itself and its Delaunay neighbours: the receivers, the senders' shapes and the features."""
    own = buildings.places
    adjacent, slot = np.nonzero(buildings.neighbours["node"] != NO_NODE)
    receivers = np.concatenate([np.arange(len(own)), adjacent])
    senders, targets = np.concatenate([own, buildings.neighbours[adjacent, slot]]), own[receivers]
    gaps = np.concatenate([np.full(len(own), CONTACT_REACH), buildings.gaps[adjacent, slot]])
    distance, difference = np.linalg.norm(senders["xy"] - targets["xy"], axis=1), senders["shape"] - targets["shape"]
    span = (np.sinh(senders["shape"][:, AREA]) ** 0.5 + np.sinh(targets["shape"][:, AREA]) ** 0.5) / 2
    same_parcel = senders["parcel"] == targets["parcel"]
    features = [
        np.log((distance + 5) / 50),
        np.log((distance + 1) / span).clip(-1, 5) - 1,
        distance.clip(max=500) / 150,
        np.log1p(gaps) - 2,
        gaps == 0,
        difference[:, AREA],
        np.log(np.abs(difference[:, AREA]) + 0.05) + 1,
        np.log(np.abs(difference[:, WIDTH]) + 0.05) + 1.5,
        same_parcel & (targets["parcel"] != NO_PARCEL),
        ~same_parcel,
        np.zeros(len(senders)),  # whether the sender is labelled
        senders["node"] == targets["node"],
    ]
    return receivers, senders["shape"].copy(), np.column_stack(features).astype(np.float32)
