"""From the graph's columns to the numbers that the model takes."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from bfr_core.features import POI_COUNTS
from bfr_core.kinds import KINDS
from bfr_core.schemes import Scheme

LONG_TAILED = ("height", "radius", "rectangle_area", "shape")
PLAIN = ("compactness", "complexity", "density")
MEASURES = len(LONG_TAILED) + len(PLAIN) + 2  # the first columns, with two for orientation; the rest are flags
MAX_DEVIATIONS = 6
TYPICAL_EDGE = 20.0  # metres


class Encoder:
    """Standardises the footprint features, flags a building's POIs by class, and marks what is missing."""

    def __init__(self, scheme: Scheme, tiles: Iterable[pa.Table]) -> None:
        by_class = [[kind for kind, of in scheme.class_of.items() if of == name] for name in scheme.classes]
        # Classes that come from labels alone say nothing about kinds, so then each kind has a flag.
        self.flags = [kinds for kinds in by_class if kinds] or [[kind] for kind in KINDS]

        moments = sum(np.nansum([~np.isnan(m), m, m * m], axis=1) for m in map(_measures, tiles))
        count, total, squares = np.asarray(moments)
        self.mean = total / np.maximum(count, 1)
        self.deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - self.mean**2, 1e-4))

    def nodes(self, nodes: pa.Table) -> np.ndarray:
        scaled = ((_measures(nodes) - self.mean) / self.deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        doubled = 2 * _column(nodes, "orientation")  # 0 and π are one direction
        counts = np.column_stack([sum(_column(nodes, POI_COUNTS[kind]) for kind in kinds) for kinds in self.flags])
        missing = np.isnan(np.column_stack([_column(nodes, "height"), counts[:, 0]]))
        columns = [np.nan_to_num(scaled), np.cos(doubled), np.sin(doubled), counts > 0, missing]
        return np.column_stack(columns).astype(np.float32)

    def edges(self, edges: pa.Table) -> np.ndarray:
        return np.log((_column(edges, "length")[:, None] + 1) / TYPICAL_EDGE).astype(np.float32)


def _measures(nodes: pa.Table) -> np.ndarray:
    return np.column_stack([np.log(_column(nodes, name)) for name in LONG_TAILED] + [_column(nodes, n) for n in PLAIN])


def _column(table: pa.Table, name: str) -> np.ndarray:
    return table[name].to_numpy().astype(float)
