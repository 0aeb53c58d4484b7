"""A table of labels as batches of records."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bfr_core.contracts.schemas import LABELS, completed_labels
from bfr_core.store.storage import Location
from bfr_training.data.known_labels import NO_LABEL
from bfr_training.data.rows_by_tile import batches_of

LabelTable: TypeAlias = pa.Table | Location
LABEL = np.dtype(
    [
        *(("node", "i8"), ("label", "i4"), ("source_row", "i8"), ("scorable", "?")),
        *(("replaced_label", "i4"), ("replaced_source_row", "i8")),  # NO_LABEL, unless it corrects a survey's label
    ]
)


def label_records(labels: LabelTable, names: Sequence[str]) -> Iterator[np.ndarray]:
    """Yield batches of LABEL records, in which a label is a position among the names."""
    for batch in batches_of(labels, LABELS.names):
        table, records = completed_labels(pa.table(batch)), np.empty(len(batch), LABEL)
        for name, column in zip(table.column_names, table.columns, strict=True):
            numbers = pc.index_in(column, pa.array(names, pa.string())) if column.type == pa.string() else column
            records[name] = numbers.fill_null(NO_LABEL) if numbers.null_count else numbers
        yield records


def without_corrections(records: np.ndarray) -> np.ndarray:
    """Return the survey as it was: the scorable labels, and those that corrections replaced."""
    survey = records[records["scorable"] | (records["replaced_label"] != NO_LABEL)]
    for name in ("label", "source_row"):
        survey[name] = np.where(survey["scorable"], survey[name], survey[f"replaced_{name}"])
    survey["scorable"] = True
    return survey
