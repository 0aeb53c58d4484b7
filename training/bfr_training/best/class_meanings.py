"""What a run's classes mean to the pretrained model. A class that it lacks is known by its labelled buildings."""

import numpy as np

from bfr_core.store.storage import Arrays
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.prediction import Prediction
from bfr_training.best.read_off import transition


def class_meanings(prediction: Prediction, labels: np.ndarray, scheme: Scheme) -> Arrays:
    """Return an adapter's `confusion` and `fine_of_types`.

    `prediction` is the model's for the labelled buildings. `labels`, shape (buildings, types), has each one's weight
    under the types that its label allows.
    """
    source = prediction.ready_for(scheme)
    shares, confusion = transition(source.scheme, scheme)[0], np.zeros((0, len(scheme.types)))
    if labels[:, ~shares.any(axis=0)].any() or not np.allclose(shares.sum(axis=1), 1):
        sharpened = source.probabilities**2 / (source.probabilities**2).sum(axis=1, keepdims=True)
        confusion = sharpened.T @ labels
    fine_of_types = transition(prediction.fine_scheme, scheme)[0].T
    fine_of_types = np.where(fine_of_types.any(axis=1, keepdims=True), fine_of_types, labels.T @ source.fine)
    return {
        "confusion": confusion,
        "fine_of_types": fine_of_types / fine_of_types.sum(axis=1, keepdims=True).clip(1e-9),
    }
