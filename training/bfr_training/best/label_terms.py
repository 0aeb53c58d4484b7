"""What the nearest labels say about a building: UniMP's label layer, and votes that work for any class."""

import numpy as np

from bfr_training.best.edges import AREA, distances_to, label_edges
from bfr_training.best.ensemble import BUILDINGS_AT_ONCE, Encoding, Ensemble
from bfr_training.best.prediction import Prediction
from bfr_training.data.buildings import NO_PARCEL
from bfr_training.data.known_labels import NO_LABEL, KnownLabels
from bfr_training.data.spilled_labels import Labels

# Before any training: the weight of the label layer's shift, and of each vote.
DEFAULT_GAINS = np.array([1.0, 0.0, 0.0, 0.0, 0.0])


def label_terms(
    ensemble: Ensemble,
    encoding: Encoding,
    prediction: Prediction,
    places: np.ndarray,
    labels: Labels,
    fine_of_types: np.ndarray,
    exclusion: np.ndarray | float = 0,
) -> np.ndarray:
    """By building, type and term. `fine_of_types` says, by type, which of the ensemble's types a label may be."""
    positions, radii = np.arange(len(places)), np.broadcast_to(exclusion, len(places))

    def terms_from(known: KnownLabels, asked: np.ndarray | slice) -> np.ndarray:
        nearest = known.nearest(places[asked], ensemble.settings.nearest_labels, radii[asked])
        terms = np.zeros((len(nearest), prediction.probabilities.shape[1], len(DEFAULT_GAINS)), np.float32)
        informed = np.flatnonzero((nearest != NO_LABEL).any(axis=1))
        for first in range(0, len(informed), BUILDINGS_AT_ONCE):
            batch = informed[first : first + BUILDINGS_AT_ONCE]
            rows = positions[asked][batch]
            buildings = encoding.take(rows), prediction.take(rows), places.take(rows)
            terms[batch] = _terms(ensemble, *buildings, nearest[batch], known, fine_of_types)
        return terms

    return labels.ask(places, terms_from)


def _terms(
    ensemble: Ensemble,
    encoding: Encoding,
    prediction: Prediction,
    places: np.ndarray,
    nearest: np.ndarray,
    known: KnownLabels,
    fine_of_types: np.ndarray,
) -> np.ndarray:
    edges, senders = label_edges(places, known.places, nearest)
    shown = known.shares.take(senders, axis=0) @ fine_of_types.astype(np.float32)
    shift = ensemble.label_shift(encoding, edges, shown / shown.sum(axis=1, keepdims=True).clip(1e-9))

    labels = known.shares.take(nearest, axis=0)
    weights = _vote_weights(places, known.places.take(nearest)) * edges.present[..., None]
    total = weights.sum(axis=1, keepdims=True)
    # A vote counts in so far as it departs from the prediction, and less where the labels are few.
    votes = (labels.transpose(0, 2, 1) @ weights - prediction.probabilities[..., None] * total) / (total + 0.5)
    return np.dstack([prediction.shift_by(shift), votes])


def _vote_weights(places: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """By building, label and vote: of those next door, of the quarter, of look-alikes, and of the same parcel."""
    own, distance = places[:, None], distances_to(places, labelled)
    unlike = np.abs(labelled["shape"][..., AREA] - own["shape"][..., AREA])
    votes = [
        np.exp(-distance / 40),
        np.exp(-distance / 200 - unlike),
        np.exp(-distance / 100 - unlike / 0.15),
        (labelled["parcel"] == own["parcel"]) & (own["parcel"] != NO_PARCEL),
    ]
    return np.stack(votes, axis=2).astype(np.float32)
