"""Labels, and the user's own scheme: the two small tables that say what the classes are."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from bfr.inputs.columns import as_text, find_columns
from bfr.inputs.formats import fingerprint, open_source
from bfr_core.errors import InputError, listed
from bfr_core.kinds import KINDS
from bfr_core.schemes import Scheme
from bfr_core.settings import LayerSettings


@dataclass(frozen=True)
class Labels:
    name: str
    rows: pd.DataFrame  # row, id, label
    fingerprint: dict[str, object]

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.rows["label"].dropna())


def read_labels(settings: LayerSettings) -> Labels:
    rows = _read_table(settings, ("id", "label"))
    rows = rows.assign(row=rows.index + 1, label=class_names(rows["label"]))
    return Labels(settings.path, rows, fingerprint(settings))


def read_scheme(path: str) -> Scheme:
    rows = _read_table(LayerSettings(path), ("kind", "class")).apply(class_names).dropna(subset="class")
    mapped = rows.dropna().drop_duplicates()
    if unknown := sorted(set(mapped["kind"]) - set(KINDS)):
        raise InputError(f"{path}: {listed(unknown)} are not kinds. The kinds are {', '.join(KINDS)}.")
    if mapped["kind"].duplicated().any():
        raise InputError(f"{path} gives several classes for {listed(mapped['kind'][mapped['kind'].duplicated()])}.")
    if rows.empty:
        raise InputError(f"{path} names no class.")
    return Scheme(path, tuple(rows["class"].unique()), dict(zip(mapped["kind"], mapped["class"], strict=True)))


def class_names(values: pd.Series) -> pd.Series:
    """Letter case and spacing do not make a new class."""
    return values.str.normalize("NFKC").str.lower().str.split().str.join(" ")


def _read_table(settings: LayerSettings, roles: tuple[str, ...]) -> pd.DataFrame:
    source = open_source(settings, roles)
    columns = find_columns(source, roles)
    batches = [pa.table({role: as_text(table[name]) for role, name in columns.items()}) for table in source.read()]
    if not sum(map(len, batches)):
        raise InputError(f"{source.name} has no rows.")
    return pa.concat_tables(batches).to_pandas()
