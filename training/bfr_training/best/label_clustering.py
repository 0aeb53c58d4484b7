"""Whether a city's labels were chosen place by place, so that an unlabelled building among them was passed over.

There are two signs, and each gives a figure from 0, as for a random sample, to 1.
"""

import numpy as np

from bfr_training.best.nearby_labels import near_labels_by_type, nearest_labels
from bfr_training.best.selection import Sampled
from bfr_training.data.buildings import NO_NODE
from bfr_training.data.spilled_labels import Labels, is_labelled

SAMPLE_SIZE, NEAREST = 2_000, 12  # buildings of each sort that are looked at, and labels for each
RANDOM, CHOSEN = 0.15, 0.5  # autocorrelations at which the first sign starts to count, and counts in full
LIKENESS = 0.25  # the ratio of the two covariances below which the second sign starts to count
NOISE, HALF_TRUSTED = 0.003, 30  # of a covariance; and the labels at which it counts half


def clustering_of_labelled(neighbours: np.ndarray, labels: Labels, labelled_share: float) -> float:
    """Measure how much more often the labelled buildings' `neighbours` are labelled than the city's buildings are."""
    neighbours = neighbours[:SAMPLE_SIZE]
    are_labelled = is_labelled(labels, neighbours[neighbours["node"] != NO_NODE])
    autocorrelation = (are_labelled.sum() / (len(are_labelled) + 1) - labelled_share) / max(1 - labelled_share, 1e-9)
    return float(np.interp(autocorrelation, (RANDOM, CHOSEN), (0, 1)))


def clustering_of_classes(labelled: Sampled, unlabelled: Sampled, labels: Labels) -> float:
    """Measure whether only the labelled buildings look like the labels near them. In a random sample, all would."""
    of_labelled, of_others = (
        _covariance(rows.places[:SAMPLE_SIZE], rows.probabilities[:SAMPLE_SIZE], labels)
        for rows in (labelled, unlabelled)
    )
    shortfall = (LIKENESS * of_labelled - of_others) / (LIKENESS * abs(of_labelled) + NOISE)
    return float(np.clip(shortfall, 0, 1)) * len(labelled.places) / (len(labelled.places) + HALF_TRUSTED)


def _covariance(places: np.ndarray, probabilities: np.ndarray, labels: Labels) -> float:
    """Return the covariance of the places' probabilities with the mix of the labels near them, over all types."""
    counts = near_labels_by_type(places, nearest_labels(labels, places, NEAREST))
    totals = counts.sum(axis=1)
    mix, weights = counts / (totals[:, None] + 1e-9), totals / (totals + 1)
    weights /= weights.sum() + 1e-9
    return float(weights @ ((probabilities - weights @ probabilities) * (mix - weights @ mix)).sum(axis=1))
