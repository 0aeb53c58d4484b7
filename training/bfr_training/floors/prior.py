"""The floors that a building would have in an average city."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bfr_core.store.storage import Arrays
from bfr_training.best.trees import Trees
from bfr_training.floors.footprints import Footprints

USUAL_LOG_FLOORS = 1.0
MOST_DEVIATIONS = 3
BUILDINGS_AT_ONCE = 4_096


class Described(NamedTuple):
    """Buildings with their inputs standardised. A missing input is 0."""

    footprints: Footprints
    log_floors: np.ndarray  # by the prior

    def take(self, chosen: np.ndarray | slice) -> "Described":
        return Described(self.footprints.take(chosen), self.log_floors[chosen])


@dataclass(frozen=True)
class Prior:
    centre: np.ndarray  # of each input
    scale: np.ndarray
    trees: Arrays  # boosted trees for the logarithm of the floors; without them, every building gets the same

    @classmethod
    def without_trees(cls, inputs: np.ndarray) -> "Prior":
        present = np.ma.masked_invalid(inputs)
        return cls(present.mean(axis=0).filled(0), np.maximum(present.std(axis=0).filled(1), 0.05), {})

    def describe(self, footprints: Footprints) -> Described:
        return self.standardised(footprints, self.log_floors(footprints))

    def log_floors(self, footprints: Footprints) -> np.ndarray:
        log_floors = np.full(len(footprints.nodes), USUAL_LOG_FLOORS, np.float32)
        for first in range(0, len(log_floors) if self.trees else 0, BUILDINGS_AT_ONCE):
            batch = slice(first, first + BUILDINGS_AT_ONCE)
            log_floors[batch] = self._trees.logits(footprints.inputs[batch])[:, 0]
        return log_floors

    def standardised(self, footprints: Footprints, log_floors: np.ndarray) -> Described:
        deviations = ((footprints.inputs - self.centre) / self.scale).astype(np.float32)
        deviations[np.isnan(deviations)] = 0
        return Described(footprints._replace(inputs=deviations.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)), log_floors)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)
