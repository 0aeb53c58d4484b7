"""UniMP as `best` shapes it: the first layer attends to Delaunay neighbours, and the second to the nearest labels.

What the labels add is an output of its own, so one pass gives the prediction with them and without.
"""

import numpy as np
import torch

from bfr_core.store.storage import Arrays
from bfr_training.best.edges import EDGE_FEATURES, SENDER_FEATURES
from bfr_training.data.buildings import EVIDENCE
from bfr_training.unimp.model import Architecture, UniMP

# Where one of these is missing, so is a whole layer, or a building's name, height, parcel or POI.
MISSING_INDICATORS = (
    *("poi_around_home", "poi_offset", "parcel_cover_home", "parcel_area", "setback", "height", "height_120"),
    *("name_use_house", "outline_kind_office"),
)


def new_network(inputs: tuple[str, ...], classes: int) -> UniMP:
    """Return an untrained network. Noise on its inputs keeps it from overfitting its training cities."""
    shape = Architecture(
        features=len(inputs),
        edge_features=SENDER_FEATURES + EDGE_FEATURES,
        classes=classes,
        encoder_widths=(256, 128),
        layers=2,
        heads=4,
        head_width=12,
        dropout=0.2,
        feature_noise=0.4,
        noisy_features=len(inputs),
        missing_indicators=tuple(map(inputs.index, MISSING_INDICATORS)),
        sender_vocabularies=tuple(len(vocabulary) + 1 for vocabulary in EVIDENCE.values()),
        jumping_knowledge=True,
    )
    return UniMP(shape)


def frozen_network(weights: Arrays, inputs: tuple[str, ...]) -> UniMP:
    network = new_network(inputs, len(weights["head.bias"]))
    load_weights(network, weights)
    return network.eval().requires_grad_(False)


def load_weights(module: torch.nn.Module, weights: Arrays) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def weights_of(module: torch.nn.Module) -> Arrays:
    return {name: np.array(tensor.cpu().numpy()) for name, tensor in module.state_dict().items()}
