"""The labels stage: put each label on its building's node. It needs no Spark, so new labels repeat no spatial work."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bfr.ingest import row_counts
from bfr.inputs.labels import Labels
from bfr_core.errors import InputError
from bfr_core.settings import Settings
from bfr_core.storage import Location
from bfr_core.tables import LABELS, REJECTED
from bfr_core.work import Stage, Summary


def attach_labels(labels: Labels, layers: Stage, settings: Settings, out: Location) -> Summary:
    rows = labels.rows.copy()
    is_labelled = pc.field("id").isin(pa.array(rows["id"].dropna(), pa.string())) & pc.field("reason").is_null()
    named = (layers / "buildings").dataset().to_table(columns=["id", "node"], filter=is_labelled).to_pandas()
    by_id = named.astype({"node": "Int64"}).groupby("id")["node"].agg(["first", "nunique"]).reindex(rows["id"])
    rows["node"], rows["reason"] = by_id["first"].array, None

    def reject(faulty: np.ndarray, reason: str) -> None:
        rows.loc[faulty & rows["reason"].isna(), "reason"] = reason

    reject(rows["label"].isna(), "no label")
    reject(rows["node"].isna(), "matches no building")
    reject(by_id["nunique"].to_numpy() > 1, "its id names several buildings")
    opinions = rows["label"].where(rows["reason"].isna()).groupby(rows["node"]).transform("nunique")
    reject(opinions > 1, "conflicts with another label of the building")
    reject(rows.duplicated(["node", "label", "reason"]), "repeats another label of the building")

    used, rejected = rows[rows["reason"].isna()], rows[rows["reason"].notna()].assign(layer="labels")
    counts = row_counts(len(rows), Counter(rejected["reason"]))
    if used.empty:
        raise InputError(f"{labels.name} has no label that can be used: {', '.join(counts['reasons'])}.")
    if settings.method == "nanjing" and used["label"].nunique() < 2:
        raise InputError(f"{labels.name}: --method nanjing needs two classes, and all usable labels are of one.")
    for table, schema, file in ((used.sort_values("node"), LABELS, "labels"), (rejected, REJECTED, "rejected")):
        (out / file / "labels.parquet").write_table(pa.Table.from_pydict(table[schema.names].to_dict("series"), schema))
    return {"rows": {"labels": counts}, "classes": used["label"].nunique()}
