"""The tables that pass from one step of the matching to the next. In each, `at` says which label a row is of."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bfr_core.store.storage import Location

NO_NODE = np.iinfo(np.int64).min  # pandas would turn whole numbers with a gap into floats
_AT = {"at": pa.int64()}
_LABEL = _AT | {"file": pa.int64(), "row": pa.int64(), "id": pa.string(), "label": pa.string()}
_FOOTPRINT = {"node": pa.int64(), "building_id": pa.string(), "area": pa.float64()}

# A label in the run's projection. `spot` is a point as it was given, and `is_own` a label in its footprint's own row.
MARKS = pa.schema(
    _LABEL
    | {"shape": pa.binary(), "spot": pa.binary()}
    | dict.fromkeys(("is_own", "has_place", "is_area", "is_outside"), pa.bool_())
)
# With the `node` of its own row or outline. The rest is of the buildings that have its id: their lowest and highest
# node, an outline, whether they are just one row, and why one of them, or its own row, was rejected.
LINKED = pa.schema(
    dict(zip(MARKS.names, MARKS.types, strict=True))
    | dict.fromkeys(("node", "first_node", "last_node"), pa.int64())
    | {"named": pa.binary(), "is_unique": pa.bool_(), "fault": pa.string()}
)
# A footprint that may be near a label, and the same with its measures. `covers` is the share of the footprint that the
# label covers, and `within` the share of the label that lies on the footprint.
CANDIDATES = pa.schema(_AT | _FOOTPRINT | {"outline": pa.binary()})
PAIRS = pa.schema(_AT | _FOOTPRINT | dict.fromkeys(("distance", "covers", "within"), pa.float64()))
# A label on one of the buildings that it `reaches`, or on none. Without a `reason`, it stands.
VOTES = pa.schema(_LABEL | {"node": pa.int64(), "reaches": pa.int64(), "reason": pa.string()})

_FILLERS = {pa.int64(): NO_NODE, pa.bool_(): False}


def as_frame(table: pa.Table, schema: pa.Schema) -> pd.DataFrame:
    columns = [
        table[field.name].fill_null(_FILLERS[field.type]) if field.type in _FILLERS else table[field.name]
        for field in schema
    ]
    return pa.table(columns, schema.names).to_pandas()


def as_table(rows: pd.DataFrame, schema: pa.Schema) -> pa.Table:
    return pa.table({field.name: pa.array(rows[field.name], field.type) for field in schema})


def stored_batches(table: Location, *columns: str) -> Iterator[pa.Table]:
    """A Parquet table's rows in the order of its files, with no more than one batch in memory."""
    for path in sorted(table.dataset().files):
        with pq.ParquetFile(path, filesystem=table.fs) as file:
            yield from map(pa.table, file.iter_batches(columns=list(columns)))
