"""A prediction in some scheme, which remembers the pretrained classes that it was read off."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.read_off import transition

FLOOR = 1e-6  # of a probability
# A scheme's own meaning weighs this many labels, where labels must show what a class is.
MEANING_WEIGHT = 10.0


@dataclass(frozen=True)
class Prediction:
    scheme: Scheme
    probabilities: np.ndarray  # of the scheme's types
    fine_scheme: Scheme  # the ensemble's
    fine: np.ndarray  # the probabilities of its types, when they were read off
    shares: np.ndarray  # by building (or one for all), fine type and type

    @classmethod
    def of(cls, scheme: Scheme, log_probabilities: np.ndarray) -> "Prediction":
        fine = softmax(log_probabilities, axis=1)
        return cls(scheme, fine, scheme, fine, np.eye(len(scheme.types))[None])

    @property
    def log_probabilities(self) -> np.ndarray:
        return np.log(self.probabilities + FLOOR)

    def take(self, chosen: np.ndarray) -> "Prediction":
        shares = self.shares if len(self.shares) == 1 else self.shares[chosen]
        return replace(self, probabilities=self.probabilities[chosen], fine=self.fine[chosen], shares=shares)

    def ready_for(self, scheme: Scheme) -> "Prediction":
        """In the scheme that `scheme` is best read off: its own if the two go by the same kinds, else the fine one."""
        if scheme.class_of == self.scheme.class_of:
            return self
        gain = self.probabilities / (_times(self.fine, self.shares) + 1e-12)
        fine = _normalised(self.fine * _times(gain, self.shares.transpose(0, 2, 1)) + 1e-9 * self.fine)
        return Prediction(self.fine_scheme, fine, self.fine_scheme, fine, np.eye(fine.shape[1])[None])

    def read_off(self, scheme: Scheme, columns: np.ndarray, confusion: np.ndarray | None = None) -> "Prediction":
        """`confusion` counts labels by their type in `ready_for(scheme)` and by their own."""
        source = self.ready_for(scheme)
        shares = transition(source.scheme, scheme, columns)
        if confusion is not None and confusion.any():
            shares = _normalised(MEANING_WEIGHT * shares + confusion + 0.3 * confusion.sum(axis=0) / confusion.sum())
        probabilities = _normalised(_times(source.probabilities, shares) + 1e-12)
        return replace(source, scheme=scheme, probabilities=probabilities, shares=source.shares @ shares)

    def fine_given(self, types: np.ndarray) -> np.ndarray:
        """The weight of each fine type, for buildings whose positions among the types are given."""
        rows = np.arange(len(types)) % len(self.shares)
        return (self.fine + 1e-12) * self.shares[rows, :, types]


def _times(rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return rows @ matrices[0] if len(matrices) == 1 else np.einsum("nj,njk->nk", rows, matrices)


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=-1, keepdims=True)
