"""From the graph's columns to the numbers that the model takes."""

import numpy as np
import pyarrow as pa

from bfr_core.features import CONTEXT_COLUMNS, POI_COUNTS
from bfr_core.kinds import KINDS
from bfr_core.schemes import Scheme
from bfr_training.graph_tables import GraphTables

LONG_TAILED = ("height", "radius", "rectangle_area", "shape")
PLAIN = ("compactness", "complexity", "density")
MAY_BE_MISSING = ("height", "poi_home", "poi_around_home", "parcel_area", "parcel_cover_home", "setback")
MAX_DEVIATIONS = 6
TYPICAL_EDGE = 20.0  # metres


class Encoder:
    """Standardises the measures, flags a building's POIs by class, and marks what is missing."""

    def __init__(self, scheme: Scheme, graph: GraphTables) -> None:
        columns = graph.columns
        self.context = [name for name in CONTEXT_COLUMNS if name in columns]
        self.marked = [name for name in MAY_BE_MISSING if name in columns]
        by_class = [[kind for kind, of in scheme.class_of.items() if of == name] for name in scheme.classes]
        # Classes that come from labels alone say nothing about kinds, so then each kind has a flag.
        self.flags = [kinds for kinds in by_class if kinds] or [[kind] for kind in KINDS]

        moments = sum(np.nansum([~np.isnan(m), m, m * m], axis=1) for m in map(self._measures, graph.all_nodes()))
        count, total, squares = np.asarray(moments)
        self.mean = total / np.maximum(count, 1)
        self.deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - self.mean**2, 1e-4))
        self.measures = len(self.mean) + 2  # with the orientation's

    def nodes(self, nodes: pa.Table) -> np.ndarray:
        scaled = ((self._measures(nodes) - self.mean) / self.deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        doubled = 2 * _column(nodes, "orientation")  # 0 and π are one direction
        flags = [sum(_column(nodes, POI_COUNTS[kind]) for kind in kinds) > 0 for kinds in self.flags]
        missing = [np.isnan(_column(nodes, name)) for name in self.marked]
        return np.column_stack([np.nan_to_num(scaled), np.cos(doubled), np.sin(doubled), *flags, *missing]).astype(
            np.float32
        )

    def edges(self, edges: pa.Table) -> np.ndarray:
        features = [np.log((_column(edges, "length") + 1) / TYPICAL_EDGE)]
        if "gap" in edges.column_names:
            features += [
                np.log1p(_column(edges, "gap")) - 1,
                _column(edges, "gap") == 0,
                np.log(_column(edges, "area_ratio")),
            ]
        return np.column_stack(features).astype(np.float32)

    def _measures(self, nodes: pa.Table) -> np.ndarray:
        scales = ((np.log, LONG_TAILED), (np.positive, PLAIN), (np.arcsinh, self.context))
        return np.column_stack([scale(_column(nodes, name)) for scale, names in scales for name in names])


def _column(table: pa.Table, name: str) -> np.ndarray:
    return table[name].to_numpy().astype(float)
