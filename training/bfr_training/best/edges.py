"""The edges that lead to a building: from its Delaunay neighbours, and from the nearest labels.

Labels are too sparse for a few Delaunay steps to reach one, so each gets an edge of its own.
"""

import numpy as np
import torch

from bfr_training.data.buildings import EVIDENCE, NO_NODE, NO_PARCEL, SHAPE, Buildings
from bfr_training.data.known_labels import LABEL_REACH
from bfr_training.unimp.batch import Hop

AREA, WIDTH = SHAPE.index("area"), SHAPE.index("width")
SENDER_FEATURES, EDGE_FEATURES = len(SHAPE) + 2, 14
TYPICAL_SHAPE = np.array([5.8, 3.1, 3.6, 0.8, 0.4, 0.1], np.float32)  # only to centre the numbers
TYPICAL_HEIGHT = 10.0  # metres


def neighbour_hop(buildings: Buildings) -> Hop:
    """Return the edges from each building's nearest Delaunay neighbours within reach."""
    neighbours = buildings.neighbours
    present = (neighbours["node"] != NO_NODE) & (distances_to(buildings.places, neighbours) < LABEL_REACH)
    return _hop(buildings.places, neighbours, present, buildings.gaps)


def label_hop(places: np.ndarray, senders: np.ndarray, present: np.ndarray, labels: np.ndarray) -> Hop:
    """Return the edges to the places from their labelled `senders`, shape (places, slots), where those are `present`.

    `labels` has a row of class weights for each edge that is present.
    """
    shown = torch.from_numpy((labels / labels.sum(axis=1, keepdims=True).clip(1e-9)).astype(np.float32))
    return _hop(places, senders, present, np.full(present.shape, np.nan, np.float32))._replace(sender_labels=shown)


def distances_to(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each place to each in its row of `others`."""
    east, north = (others["xy"][..., axis] - places["xy"][:, None, axis] for axis in (0, 1))
    return np.sqrt(east**2 + north**2).astype(np.float32)


@np.errstate(divide="ignore", invalid="ignore")  # an empty slot has no size
def _hop(places: np.ndarray, senders: np.ndarray, present: np.ndarray, gaps: np.ndarray) -> Hop:
    targets, distance = places[:, None], distances_to(places, senders)
    larger, wider = (senders["shape"][..., measure] - targets["shape"][..., measure] for measure in (AREA, WIDTH))
    span = (np.sqrt(np.sinh(senders["shape"][..., AREA])) + np.sqrt(np.sinh(targets["shape"][..., AREA]))) / 2
    same_parcel, taller = senders["parcel"] == targets["parcel"], np.log(senders["height"] / targets["height"])
    turn, height = senders["orientation"] - targets["orientation"], np.log(senders["height"] / TYPICAL_HEIGHT)
    sender_features = [
        *(senders["shape"][..., measure] - typical for measure, typical in enumerate(TYPICAL_SHAPE)),
        height,
        np.isnan(height),
    ]
    edge_features = [
        np.log((distance + 5) / 50),
        np.log((distance + 1) / span).clip(-1, 5) - 1,
        distance / 150,
        np.log1p(gaps) - 2,
        gaps == 0,
        larger,
        np.log(np.abs(larger) + 0.05) + 1,
        np.log(np.abs(wider) + 0.05) + 1.5,
        same_parcel & (targets["parcel"] != NO_PARCEL),
        ~same_parcel,
        np.cos(2 * turn),
        np.log(1.002 - np.cos(4 * turn)) / 3 + 1,  # parallel or at right angles, as in one plan
        taller,
        np.log(np.abs(taller) + 0.1) + 1,
    ]
    features = np.array([*sender_features, *edge_features], np.float32)[:, present].T
    evidence = np.stack([senders[name][present] for name in EVIDENCE], axis=1, dtype=np.int64)
    edges = np.stack([np.arange(len(features)), np.nonzero(present)[0]])
    arrays = np.arange(len(places)), edges, np.where(np.isfinite(features), features, 0), evidence
    return Hop(*map(torch.from_numpy, arrays))
