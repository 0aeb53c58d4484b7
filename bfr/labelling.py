"""The labels stage: one label for each building. It needs no Spark, so new labels repeat no spatial work."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bfr.ingest import row_counts
from bfr.inputs.labels import Labels
from bfr.inputs.tables import IGNORED
from bfr.label_matching import match_labels
from bfr.sheets import is_hand_picked
from bfr_core.errors import InputError
from bfr_core.projection import Projection
from bfr_core.storage import Location
from bfr_core.tables import LABELS, REJECTED
from bfr_core.work import Stage, Summary

FEW_CORRECTIONS = 20


def attach_labels(labels: Labels, layers: Stage, projection: Projection, out: Location) -> Summary:
    matches = match_labels(labels, layers / "buildings", projection)
    known, reasons = settle(labels.rows, matches)
    counts = row_counts(len(reasons), Counter(reasons.dropna()))
    if known.empty:
        raise InputError(f"{labels.origin} has no label that can be used: {', '.join(counts['reasons'])}.")
    rejected = labels.rows.assign(layer="labels", reason=reasons).dropna(subset="reason")
    known = known.assign(source_row=known["at"], scorable=_scorable(known, labels, layers))
    for table, schema, folder in ((known.sort_values("node"), LABELS, "labels"), (rejected, REJECTED, "rejected")):
        (out / folder / "labels.parquet").write_table(pa.table(table[schema.names].to_dict("series"), schema))
    return {"rows": {"labels": counts}, "classes": known["label"].nunique()}


def _scorable(known: pd.DataFrame, labels: Labels, layers: Stage) -> pd.Series:
    """A score leaves out the buildings beyond the boundary, and those that were labelled for being hard or wrong."""
    in_result = (layers / "buildings").dataset().to_table(["node"], pc.field("reason").is_null())["node"]
    return known["node"].isin(in_result.to_numpy()) & ~known["at"].map(labels.rows["file"]).isin(_hand_picked(labels))


def _hand_picked(labels: Labels) -> np.ndarray:
    """The numbers of the files that are bfr's sheets of suggestions or corrections, or a few rows after a survey."""
    sheets = [is_hand_picked(file.parts[0].source.schema.names) for file in labels.files]
    rows = np.bincount(labels.rows["file"], minlength=len(labels.files))
    earlier = rows.cumsum() - rows
    return np.flatnonzero(sheets | (rows.sum() - earlier <= np.minimum(FEW_CORRECTIONS, earlier / 5)))


def settle(rows: pd.DataFrame, matches: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Each labelled `node` with its `label` and the row that is `at`, and for each other row the reason."""
    reached = matches["label"].value_counts().reindex(rows.index, fill_value=0)
    faults = {
        "no label": rows["label"].isna(),
        "ignored by the label map": rows["label"] == IGNORED,
        "matches no building": reached == 0,
        "its id names several buildings": (reached > 1) & rows["geometry"].isna(),
    }
    reasons = _first_fault(faults)

    votes = matches.rename(columns={"label": "at"}).join(rows[["file", "label"]], on="at").reset_index(drop=True)
    votes = votes[reasons.isna().to_numpy()[votes["at"]]].sort_values("at")
    overruled = votes["file"] < votes.groupby("node")["file"].transform("max")
    opinions = votes["label"].mask(overruled).groupby(votes["node"])
    faults = {
        "corrected by a later file": overruled & (votes["label"] != opinions.transform("first")),
        "conflicts with another label of the building": ~overruled & (opinions.transform("nunique") > 1),
        "repeats another label of the building": overruled | votes.duplicated(["node", "file"]),
    }
    votes["reason"] = _first_fault(faults)
    used = votes[votes["reason"].isna()]
    # A polygon is used if it labels any building.
    unused = votes[~votes["at"].isin(used["at"])].drop_duplicates("at")
    reasons[unused["at"]] = unused["reason"].to_numpy()
    return used[["node", "label", "at"]], reasons


def _first_fault(faults: dict[str, pd.Series]) -> pd.Series:
    found = np.select(list(faults.values()), [np.array(reason, object) for reason in faults], np.array(None))
    return pd.Series(found, next(iter(faults.values())).index, dtype=object)
