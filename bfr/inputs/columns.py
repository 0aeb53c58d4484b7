"""Which of a table's columns plays which role, and its values in the form that bfr works with."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bfr.inputs.source import Source
from bfr_core.errors import InputError, listed


def count_known(names: Sequence[str], roles: Sequence[str]) -> int:
    return len({name.strip().casefold() for name in names} & set(roles))


def find_columns(source: Source, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, str]:
    found = {}
    for role in (*required, *optional):
        matches = [name for name in source.schema.names if name.strip().casefold() == role]
        if len(matches) > 1 and matches.count(role) != 1:
            raise InputError(f"{source.name}: {listed(matches)} could each be the {role}. Rename all but one.")
        if matches:
            found[role] = role if role in matches else matches[0]
        elif role in required:
            raise InputError(f"{source.name} has no column {role!r}. Its columns are {listed(source.schema.names)}.")
    return found


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed text, with null for a blank."""
    text = pc.utf8_trim_whitespace(values.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def as_size(values: pa.ChunkedArray) -> pa.Array:
    """A positive number or null: files write 0 or -1 for a height that nobody measured."""
    numbers = pd.to_numeric(as_text(values).to_pandas(), errors="coerce").astype(float)
    return pa.array(numbers.where(numbers.between(0, float("inf"), inclusive="neither")), from_pandas=True)
