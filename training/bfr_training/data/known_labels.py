"""The labels that a prediction may look at, looked up by node or by distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

NO_LABEL = -1
FARTHEST = 10_000.0  # metres: stands for the distance to a label where there is none
LABEL_REACH = 500.0  # metres
SEARCHED = 4  # times as many labels as are wanted, where some of the nearest may be hidden
# From the labels that bear on some rows of the places, and those rows, to an answer for each row.
Question = Callable[["KnownLabels", np.ndarray | slice], np.ndarray]


@dataclass(frozen=True)
class KnownLabels:
    """Labels in memory. `sample`, `without`, `around` and `ask` are also those of SpilledLabels."""

    places: np.ndarray  # in the order of their nodes
    classes: np.ndarray  # a row of flags for each: its one class, or for a coarse label all that it may be
    sources: np.ndarray  # the row that gave the label: one polygon may label many buildings
    scorable: np.ndarray  # false for a label that teaches, but would bias a score

    def __len__(self) -> int:
        return len(self.places)

    def only(self, chosen: np.ndarray) -> "KnownLabels":
        return KnownLabels(self.places[chosen], self.classes[chosen], self.sources[chosen], self.scorable[chosen])

    @property
    def sample(self) -> "KnownLabels":
        return self

    def without(self, hidden: np.ndarray, block_size: float | None) -> "KnownLabels":
        return self.only(~hidden)

    def around(self, places: np.ndarray) -> "KnownLabels":
        return self

    def ask(self, places: np.ndarray, question: Question) -> np.ndarray:
        return question(self, slice(None))

    @cached_property
    def shares(self) -> np.ndarray:
        """By label and type. A coarse label is divided evenly."""
        return self.classes / self.classes.sum(axis=1, keepdims=True, dtype=np.float32)

    def position_of(self, nodes: np.ndarray) -> np.ndarray:
        """Each node's position among the labels, or NO_LABEL."""
        if not len(self):
            return np.full(nodes.shape, NO_LABEL)
        at = np.searchsorted(self._nodes, nodes).clip(max=len(self) - 1)
        return np.where(self._nodes[at] == nodes, at, NO_LABEL)

    def holds(self, nodes: np.ndarray) -> np.ndarray:
        return self.position_of(nodes) != NO_LABEL

    def classes_of(self, nodes: np.ndarray) -> np.ndarray:
        """Each node's row of `classes`, or no flags if it has no label."""
        position, flags = self.position_of(nodes), np.zeros((len(nodes), self.classes.shape[1]), bool)
        flags[position != NO_LABEL] = self.classes[position[position != NO_LABEL]]
        return flags

    def nearest(self, places: np.ndarray, count: int, exclusion: np.ndarray | float = 0) -> np.ndarray:
        """The positions of the nearest labels that each place may see, filled up with NO_LABEL.

        It sees none from its own label's source row, none beyond LABEL_REACH, and none within its exclusion radius.
        """
        if not count or not len(self):
            return np.full((len(places), count), NO_LABEL)
        own = self.position_of(places["node"])
        may_hide = (own != NO_LABEL) | (exclusion != 0)
        nearest = np.empty((len(places), count), int)
        candidates = self._search(places["xy"][~may_hide], count)[1]
        nearest[~may_hide] = np.where(candidates < len(self), candidates, NO_LABEL)

        own, radii = own[may_hide, None], np.broadcast_to(exclusion, len(places))[may_hide, None]
        distance, candidates = self._search(places["xy"][may_hide], count * SEARCHED)
        same_source = (own != NO_LABEL) & (self.sources.take(candidates, mode="clip") == self.sources[own])
        visible = np.isfinite(distance) & (distance >= radii) & ~same_source
        first = np.argsort(~visible, axis=1, kind="stable")[:, :count]
        nearest[may_hide] = np.take_along_axis(np.where(visible, candidates, NO_LABEL), first, axis=1)
        return nearest

    def closest(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest label, at most FARTHEST, and its position."""
        distance, position = self._tree.query(places["xy"])
        return distance.clip(max=FARTHEST), position

    def closest_other(self, places: np.ndarray) -> np.ndarray:
        """The distance to the nearest label but the place's own, at most FARTHEST."""
        first, second = self._tree.query(places["xy"], 2)[0].T
        return np.where(self.holds(places["node"]), second, first).clip(max=FARTHEST)

    def _search(self, xy: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and positions of the nearest within reach, filled up with infinity and the labels' count."""
        return self._tree.query(xy, range(1, count + 1), distance_upper_bound=LABEL_REACH)

    @cached_property
    def _nodes(self) -> np.ndarray:
        return np.ascontiguousarray(self.places["node"])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places["xy"])


def is_among(values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    if not len(sorted_values):
        return np.zeros(len(values), bool)
    return sorted_values.take(np.searchsorted(sorted_values, values), mode="clip") == values
