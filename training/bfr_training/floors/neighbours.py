"""The buildings whose floors are shown, and which of them speak for another: the nearest, and the most alike."""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bfr_training.floors.footprints import INPUTS, NO_PARCEL
from bfr_training.floors.prior import USUAL_LOG_FLOORS, Described
from bfr_training.floors.trend import Trend

# Metres that count as much as one standard deviation of shape: to find the nearest, and to find the most alike.
REACHES = (50.0, 3000.0)
NEIGHBOURS_PER_REACH = 8
SHAPE = ("area", "width", "length")
LIKENESS = (*SHAPE, "rectangularity", "corners", "shared_wall", "gap", "cover_50")
OWN = (*LIKENESS, "log_area_50", "alike_50", "excess_120")
OWN_WIDTH, PAIR_WIDTH = len(OWN) + 4, len(LIKENESS) + 12


class Batch(NamedTuple):
    """The network's inputs, by building. All floors are logarithms."""

    own: np.ndarray
    trend: np.ndarray
    pairs: np.ndarray  # this and the rest by neighbour too
    present: np.ndarray
    neighbour_floors: np.ndarray
    neighbour_residuals: np.ndarray  # from the trend


class ShownFloors:
    def __init__(self, buildings: Described, floors: np.ndarray) -> None:
        """The buildings come in random order, since the trend is fitted to the first of them. There may be none."""
        self._show(buildings, floors)
        self.trend, self._count = Trend(buildings, self._log_floors), len(floors)
        self._left_out = self.trend.left_out

    def showing(self, buildings: Described, floors: np.ndarray) -> "ShownFloors":
        """Other buildings of the city, under the same trend. Both sets must be in the order of their nodes."""
        fitted, others = self._buildings.footprints.nodes[: len(self._left_out)], copy(self)
        nodes = buildings.footprints.nodes
        others._show(buildings, floors)
        others._left_out = self._left_out[np.searchsorted(fitted, nodes[nodes <= fitted[-1]])]
        return others

    def _show(self, buildings: Described, floors: np.ndarray) -> None:
        self._buildings, self._log_floors = buildings, np.log(np.maximum(floors, 1)).astype(np.float32)
        self._trees = [KDTree(_points(buildings, reach), balanced_tree=False) for reach in REACHES]

    def batch(self, targets: Described) -> Batch:
        """None of the targets may be among the shown buildings."""
        count, trend = len(targets.log_floors), self.trend.log_floors(targets)
        city = np.array([np.log1p(self._count) / 3 - 1, 3 * self.trend.spread - 1.5], np.float32)
        levels = np.column_stack([targets.log_floors, trend]) - np.float32(USUAL_LOG_FLOORS)
        own = np.hstack([targets.footprints.columns(*OWN), levels, np.tile(city, (count, 1))])
        if not len(self._log_floors):
            nothing = np.zeros((count, len(REACHES) * NEIGHBOURS_PER_REACH), np.float32)
            return Batch(own, trend, np.zeros((*nothing.shape, PAIR_WIDTH), np.float32), nothing > 0, nothing, nothing)

        positions, present = self._neighbours(targets)
        distinct, slots = np.unique(positions, return_inverse=True)
        neighbours, slots = self._buildings.take(distinct), slots.reshape(positions.shape)
        floors, residuals = self._log_floors[positions], self._residuals(distinct, neighbours)[slots]
        pairs = _pairs(targets, neighbours, slots, floors - trend[:, None], residuals)
        return Batch(own, trend, pairs, present, floors, residuals)

    def _neighbours(self, targets: Described) -> tuple[np.ndarray, np.ndarray]:
        """Positions among the shown buildings, and whether each holds a neighbour that no earlier one does."""
        near, alike = (
            tree.query(_points(targets, reach), NEIGHBOURS_PER_REACH, eps=0.3)[1]
            for tree, reach in zip(self._trees, REACHES, strict=True)
        )
        positions, shown = np.hstack([near, alike]), len(self._log_floors)
        present = positions < shown
        present[:, NEIGHBOURS_PER_REACH:] &= ~(alike[:, :, None] == near[:, None, :]).any(axis=2)
        return np.minimum(positions, shown - 1), present

    def _residuals(self, positions: np.ndarray, buildings: Described) -> np.ndarray:
        """Of shown buildings, each from a trend that has not seen it."""
        trend, is_fitted = self.trend.log_floors(buildings), positions < len(self._left_out)
        trend[is_fitted] = self._left_out[positions[is_fitted]]
        return self._log_floors[positions] - trend


def _points(buildings: Described, reach: float) -> np.ndarray:
    footprints = buildings.footprints
    return np.column_stack([footprints.xy / reach, 2 * buildings.log_floors, footprints.columns(*SHAPE)])


def _pairs(
    targets: Described, neighbours: Described, slots: np.ndarray, above_trend: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """By target and by slot, PAIR_WIDTH measures of the two. `slots` are positions among the neighbours."""
    own, other = targets.footprints, neighbours.footprints
    east, north = ((other.xy[:, axis][slots] - own.xy[:, axis, None]).astype(np.float32) for axis in (0, 1))
    distance = np.sqrt(east**2 + north**2)
    area = INPUTS.index("area")
    larger = other.inputs[:, area][slots] - own.inputs[:, area, None]
    unlike = np.abs(other.columns(*LIKENESS)[slots] - own.columns(*LIKENESS)[:, None])
    measures = [
        np.log(distance + 10) - 5,
        np.exp(-distance / 20),
        np.cos(4 * (other.orientations[slots] - own.orientations[:, None])),
        (other.parcels[slots] == own.parcels[:, None]) & (own.parcels[:, None] != NO_PARCEL),
        above_trend,
        np.abs(above_trend),
        residuals,
        larger,
        np.abs(neighbours.log_floors[slots] - targets.log_floors[:, None]) * 2,
        *(np.log(unlike[..., i] + 0.01) / 2 + 0.5 for i in range(len(SHAPE))),  # tells a copy from a look-alike
    ]
    return np.concatenate([np.stack(measures, axis=2), unlike], axis=2)
