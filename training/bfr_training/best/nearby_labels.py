"""The labels nearest to each building: edges for UniMP's label layer, and votes that work for any class."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bfr_training.best.edges import AREA, distances_to, label_hop
from bfr_training.data.buildings import NO_PARCEL, PLACE
from bfr_training.data.known_labels import NO_LABEL, KnownLabels
from bfr_training.data.spilled_labels import Labels
from bfr_training.unimp.batch import Hop

VOTES = 4
NEIGHBOURHOOD = 250.0  # metres: the deviation of the Gaussian in which labels are near


class NearbyLabels(NamedTuple):
    hop: Hop
    votes: Tensor  # (buildings, types, VOTES)

    def to(self, device: torch.device) -> "NearbyLabels":
        return NearbyLabels(self.hop.to(device), self.votes.to(device))


def nearest_labels(labels: Labels, places: np.ndarray, count: int) -> np.ndarray:
    """Return the nearest labels that each place may see, as records of shape (places, count).

    A record has the label's `place` and its `shares` by type, which are all 0 unless it is `present`.
    """
    record = [("present", "?"), ("place", PLACE), ("shares", "f4", (labels.sample.classes.shape[1],))]

    def nearest_in(known: KnownLabels, rows: np.ndarray | slice) -> np.ndarray:
        positions = known.nearest(places[rows], count)
        records = np.zeros(positions.shape, record)
        records["present"] = present = positions != NO_LABEL
        records["place"][present], records["shares"][present] = (
            array.take(positions[present], axis=0) for array in (known.places, known.shares)
        )
        return records

    return labels.ask(places, nearest_in)


def near_labels_by_type(places: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Count the records of `nearest_labels`, each by how near it is. Returns shape (places, types)."""
    nearness = np.exp(-((distances_to(places, nearest["place"]) / NEIGHBOURHOOD) ** 2) / 2)
    return (nearest["shares"] * nearness[..., None]).sum(axis=1)


def nearby_labels(
    places: np.ndarray, nearest: np.ndarray, probabilities: np.ndarray, fine_of_types: np.ndarray
) -> NearbyLabels:
    """Turn the records of `nearest_labels` into edges and votes. `probabilities` are the places', without labels."""
    present, shares = nearest["present"], nearest["shares"]
    hop = label_hop(places, nearest["place"], present, shares[present] @ fine_of_types.astype(np.float32))
    weights = _vote_weights(places, nearest["place"]) * present[..., None]
    total = weights.sum(axis=1, keepdims=True)
    # A vote counts in so far as it departs from the prediction, and less where the labels are few.
    votes = (shares.transpose(0, 2, 1) @ weights - probabilities[..., None] * total) / (total + 0.5)
    return NearbyLabels(hop, torch.from_numpy(votes.astype(np.float32)))


def _vote_weights(places: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Return weights of shape (places, labels, VOTES): for next door, the quarter, look-alikes and the same parcel."""
    own, distance = places[:, None], distances_to(places, labelled)
    unlike = np.abs(labelled["shape"][..., AREA] - own["shape"][..., AREA])
    votes = [
        np.exp(-distance / 40),
        np.exp(-distance / 200 - unlike),
        np.exp(-distance / 100 - unlike / 0.15),
        (labelled["parcel"] == own["parcel"]) & (own["parcel"] != NO_PARCEL),
    ]
    return np.stack(votes, axis=2).astype(np.float32)
