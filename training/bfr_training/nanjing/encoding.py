"""From the graph's columns to the numbers that the model takes."""

import numpy as np
import pyarrow as pa

from bfr_core.contracts.features import POI_COUNTS
from bfr_core.taxonomy.kinds import HOME, KINDS
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.data.graph_tables import GraphTables

LONG_TAILED = ("height", "radius", "rectangle_area", "shape")
PLAIN = ("compactness", "complexity", "density")
NODE_COLUMNS = ("node", *LONG_TAILED, *PLAIN, "orientation", *POI_COUNTS.values())
MAX_DEVIATIONS = 6
TYPICAL_EDGE = 20.0  # metres


class Encoder:
    """Standardises the measures, flags a building's POIs by class, and marks what is missing."""

    def __init__(self, scheme: Scheme, graph: GraphTables, *, footprints: bool = True, pois: bool = True) -> None:
        self.scheme, self.graph, self.footprints, self.pois = scheme, graph, footprints, pois
        by_class = [[kind for kind in scheme.class_of if scheme.class_of[kind] == name] for name in scheme.classes]
        # Classes that come from labels alone say nothing about kinds, so then each kind has a flag.
        self.flags = [kinds for kinds in by_class if kinds] or [[kind] for kind in KINDS]

        def moments_in(tile: str) -> tuple[str, np.ndarray]:
            return tile, _moments(_measures(graph.nodes(tile, ("node", *LONG_TAILED, *PLAIN))))

        moments = dict(graph.from_every_tile(moments_in))
        count, total, squares = np.sum([moments[tile] for tile in graph.tiles], axis=0)
        self.mean = total / np.maximum(count, 1)
        self.deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - self.mean**2, 1e-4))
        self.measures = len(self.mean) + 2 if footprints else 0  # with the orientation's two

    def nodes(self, nodes: pa.Table) -> np.ndarray:
        """A row for each node: its measures, its POI flags, and then the marks of what is missing."""
        features, missing = [], []
        if self.footprints:
            scaled = ((_measures(nodes) - self.mean) / self.deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            doubled = 2 * _column(nodes, "orientation")  # 0 and π are one direction
            features += [np.nan_to_num(scaled), np.cos(doubled), np.sin(doubled)]
            missing.append(np.isnan(_column(nodes, "height")))
        if self.pois:
            for kinds in self.flags:
                features.append(np.sum([_column(nodes, POI_COUNTS[kind]) for kind in kinds], axis=0) > 0)
            missing.append(np.isnan(_column(nodes, POI_COUNTS[HOME])))
        return np.column_stack(features + missing).astype(np.float32)

    def edges(self, edges: pa.Table) -> np.ndarray:
        return np.log((_column(edges, "length") + 1) / TYPICAL_EDGE).astype(np.float32)[:, None]


def _measures(nodes: pa.Table) -> np.ndarray:
    return np.column_stack(
        [*(np.log(_column(nodes, name)) for name in LONG_TAILED), *(_column(nodes, name) for name in PLAIN)]
    )


def _moments(values: np.ndarray) -> np.ndarray:
    """By column: the count, the sum and the sum of squares of the values that are present."""
    return np.nansum([~np.isnan(values), values, values**2], axis=1)


def _column(table: pa.Table, name: str) -> np.ndarray:
    return table[name].to_numpy().astype(float)
