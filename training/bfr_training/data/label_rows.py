"""A table of labels as batches of records."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bfr_core.contracts.schemas import LABELS
from bfr_core.store.storage import Location
from bfr_training.data.rows_by_tile import batches_of

LabelTable: TypeAlias = pa.Table | Location
LABEL = np.dtype([("node", "i8"), ("label", "i4"), ("source_row", "i8"), ("scorable", "?")])


def label_records(labels: LabelTable, names: Sequence[str]) -> Iterator[np.ndarray]:
    """Each `label` is a position among the names. In format 1, each label is scorable and its own source row."""
    for batch in batches_of(labels, LABELS.names):
        records, has_sources = np.empty(len(batch), LABEL), "source_row" in batch.schema.names
        records["node"], records["label"] = batch["node"], pc.index_in(batch["label"], pa.array(names, pa.string()))
        records["source_row"] = batch["source_row" if has_sources else "node"]
        records["scorable"] = batch["scorable"] if has_sources else True
        yield records
