"""Whether a model was trained on a city's buildings, told without any id or coordinate."""

import numpy as np

from bfr_training.data import known_labels
from bfr_training.data.buildings import Buildings
from bfr_training.data.columns import by_name

MAX_FINGERPRINTS = 500_000
STEPS = {"area": 0.01, "length": 0.01, "orientation": 0.001, "gap": 0.01, "count_50": 1}
MIXER = np.uint64(0x9E3779B97F4A7C15)


def fingerprints_of(buildings: Buildings) -> np.ndarray:
    """A hash of each footprint's measures, which stay the same under other ids and in other files."""
    column, hashes = by_name(buildings.columns), np.zeros(len(buildings.columns), np.uint64)
    for name, step in STEPS.items():
        hashes = (hashes + np.rint(column[name] / step).astype(np.uint64)) * MIXER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def is_among(buildings: Buildings, fingerprints: np.ndarray) -> np.ndarray:
    """`fingerprints` are sorted."""
    return known_labels.is_among(fingerprints_of(buildings), fingerprints)


def merged(*fingerprints: np.ndarray) -> np.ndarray:
    return np.unique(np.concatenate(fingerprints))[:MAX_FINGERPRINTS]
