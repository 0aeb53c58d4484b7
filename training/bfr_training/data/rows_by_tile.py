"""Rows that name a node but no tile, such as labels, sorted into tiles by a hash join on disk."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from bfr_core.store.storage import Location
from bfr_training.data.graph_tables import parquet_file
from bfr_training.data.spill import Spill, by_node

ROWS_AT_ONCE = 250_000
NODES_PER_BUCKET = 500_000
NODE_IN_TILE = np.dtype([("node", "i8"), ("tile", "i4")])


class RowsByTile:
    def __init__(
        self, rows: Iterable[np.ndarray], dtype: np.dtype, tiles: Iterable[tuple[str, np.ndarray]], city_size: int
    ) -> None:
        """`rows` are batches of records with a `node`. `tiles` are names with their nodes, and may overlap."""
        buckets, self._numbers = city_size // NODES_PER_BUCKET + 1, dict[str, int]()
        given, wanted, self._joined = Spill(dtype), Spill(NODE_IN_TILE), Spill(dtype)
        self.rows_read = 0
        for batch in rows:
            given.add_each(batch["node"] % buckets, batch)
            self.rows_read += len(batch)
        if not self.rows_read:
            return
        for number, (tile, nodes) in enumerate(tiles):
            in_tile, self._numbers[tile] = np.empty(len(nodes), NODE_IN_TILE), number
            in_tile["node"], in_tile["tile"] = nodes, number
            wanted.add_each(nodes % buckets, in_tile)
        for bucket in range(buckets):
            self._join(by_node(given.read(bucket)), by_node(wanted.read(bucket)))

    def __getitem__(self, tile: str) -> np.ndarray:
        """The tile's rows, in the order of their nodes."""
        return by_node(self._joined.read(self._numbers.get(tile)))

    def _join(self, rows: np.ndarray, wanted: np.ndarray) -> None:
        first, end = (np.searchsorted(rows["node"], wanted["node"], side) for side in ("left", "right"))
        match = np.arange(len(wanted)).repeat(end - first)
        nth_row = np.arange(len(match)) - np.searchsorted(match, match)
        self._joined.add_each(wanted["tile"][match], rows[first[match] + nth_row])


def batches_of(table: pa.Table | Location, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Those of the columns that the table has. Unlike a dataset's scanner, it reads nothing ahead."""
    if isinstance(table, pa.Table):
        yield from table.to_batches(ROWS_AT_ONCE)
        return
    for file in table.files():
        with parquet_file(file, pre_buffer=False) as parquet:
            yield from parquet.iter_batches(ROWS_AT_ONCE, columns=columns, use_threads=False)
