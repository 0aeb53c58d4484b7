"""The edges that lead to a building: from its Delaunay neighbours, and from the nearest labels.

Labels are too sparse for a few Delaunay steps to reach one, so each gets an edge of its own.
"""

from typing import NamedTuple

import numpy as np

from bfr_training.data.buildings import EVIDENCE, NO_NODE, NO_PARCEL, SHAPE, Buildings
from bfr_training.data.known_labels import LABEL_REACH, NO_LABEL

AREA, WIDTH = SHAPE.index("area"), SHAPE.index("width")
SENDER_FEATURES, EDGE_FEATURES = len(SHAPE) + 2, 14
TYPICAL_SHAPE = np.array([5.8, 3.1, 3.6, 0.8, 0.4, 0.1], np.float32)  # only to centre the numbers
TYPICAL_HEIGHT = 10.0  # metres


class Edges(NamedTuple):
    receivers: np.ndarray  # positions among the buildings, in rising order
    sender_features: np.ndarray
    sender_evidence: np.ndarray  # a column for each of EVIDENCE
    features: np.ndarray


def neighbour_edges(buildings: Buildings, most: int) -> Edges:
    """From each building's nearest Delaunay neighbours within reach."""
    neighbours = buildings.neighbours[:, :most]
    distance = np.linalg.norm(neighbours["xy"] - buildings.places["xy"][:, None], axis=2)
    receivers, slot = np.nonzero((neighbours["node"] != NO_NODE) & (distance < LABEL_REACH))
    return _edges(buildings.places, receivers, neighbours[receivers, slot], buildings.gaps[receivers, slot])


def label_edges(places: np.ndarray, labelled: np.ndarray, nearest: np.ndarray) -> tuple[Edges, np.ndarray]:
    """From the `nearest` of the `labelled` places, with each edge's position among those."""
    receivers, slot = np.nonzero(nearest != NO_LABEL)
    senders = nearest[receivers, slot]
    return _edges(places, receivers, labelled[senders], np.full(len(senders), np.nan)), senders


def _edges(places: np.ndarray, receivers: np.ndarray, senders: np.ndarray, gaps: np.ndarray) -> Edges:
    targets = places[receivers]
    distance = np.linalg.norm(senders["xy"] - targets["xy"], axis=1)
    difference = senders["shape"] - targets["shape"]
    span = (np.sinh(senders["shape"][:, AREA]) ** 0.5 + np.sinh(targets["shape"][:, AREA]) ** 0.5) / 2
    same_parcel, taller = senders["parcel"] == targets["parcel"], np.log(senders["height"] / targets["height"])
    turn = senders["orientation"] - targets["orientation"]
    features = [
        np.log((distance + 5) / 50),
        np.log((distance + 1) / span).clip(-1, 5) - 1,
        distance / 150,
        np.log1p(gaps) - 2,
        gaps == 0,
        difference[:, AREA],
        np.log(np.abs(difference[:, AREA]) + 0.05) + 1,
        np.log(np.abs(difference[:, WIDTH]) + 0.05) + 1.5,
        same_parcel & (targets["parcel"] != NO_PARCEL),
        ~same_parcel,
        np.cos(2 * turn),
        np.log(1.002 - np.cos(4 * turn)) / 3 + 1,  # parallel or at right angles, as in one plan
        taller,
        np.log(np.abs(taller) + 0.1) + 1,
    ]
    height = np.log(senders["height"] / TYPICAL_HEIGHT)
    return Edges(
        receivers,
        np.nan_to_num(np.column_stack([senders["shape"] - TYPICAL_SHAPE, height, np.isnan(height)]), copy=False),
        np.column_stack([senders[name] for name in EVIDENCE]).astype(np.int64),
        np.nan_to_num(np.column_stack(features).astype(np.float32), copy=False),
    )
