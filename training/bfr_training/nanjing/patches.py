"""Patches: a tile with the neighbours that the model's layers need, as arrays. Only a few are in memory at once."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from bfr_training.data.graph_tables import GraphTables
from bfr_training.nanjing.encoding import Encoder
from bfr_training.nanjing.split import Role, Split

PATCHES_IN_MEMORY = 64


class Patch(NamedTuple):
    nodes: np.ndarray
    own: np.ndarray  # true for the tile's nodes, false for their neighbours in other tiles
    features: np.ndarray
    labels: np.ndarray
    roles: np.ndarray
    source_rows: np.ndarray  # numbered from 0 within the patch
    scorable: np.ndarray
    first_edge: np.ndarray  # node i's edges are first_edge[i]:first_edge[i + 1]
    neighbours: np.ndarray
    edge_features: np.ndarray

    def with_role(self, *roles: Role) -> np.ndarray:
        return np.flatnonzero(self.own & self.has_role(*roles))

    def has_role(self, *roles: Role) -> np.ndarray:
        return np.logical_or.reduce([self.roles == role.value for role in roles])


class Patches:
    def __init__(self, graph: GraphTables, encoder: Encoder, split: Split, hops: int, scratch: Path) -> None:
        self._files = [scratch / f"{i}.npz" for i in range(len(graph.tiles))]
        self.load = lru_cache(PATCHES_IN_MEMORY)(self._read)
        for tile, file in zip(graph.tiles, self._files, strict=True):
            np.savez(file, *_build(graph, tile, encoder, split, hops))

    def __iter__(self) -> Iterator[Patch]:
        return map(self.load, range(len(self._files)))

    def _read(self, index: int) -> Patch:
        with np.load(self._files[index], allow_pickle=False) as arrays:
            return Patch(*arrays.values())


def _build(graph: GraphTables, tile: str, encoder: Encoder, split: Split, hops: int) -> Patch:
    nodes, edges = graph.around(tile, hops)
    keys = nodes["node"].to_numpy()
    source, target = (
        pc.index_in(edges[end], nodes["node"]).to_numpy().astype(np.int64) for end in ("source", "target")
    )
    order = np.lexsort((keys[target], source))
    labels, roles, source_rows, scorable = split.look_up(keys)
    return Patch(
        keys,
        np.isin(keys, graph.nodes(tile)["node"].to_numpy()),
        encoder.nodes(nodes),
        labels,
        roles,
        np.unique(source_rows, return_inverse=True)[1],
        scorable,
        np.searchsorted(source[order], np.arange(len(keys) + 1)),
        target[order],
        encoder.edges(edges)[order],
    )
