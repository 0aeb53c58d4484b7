"""The ingest stage's two halves: copy the layers into the run folder in batches, then let Spark clean them.

Spark gets only the columns that it works on. The user's own go round it, in `given/`, because it would change
their types and take `Type` for `type`.
"""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from bfr.inputs.survey import Inputs
from bfr.runner import Runner
from bfr_core.errors import InputError
from bfr_core.storage import Location
from bfr_core.tables import REJECTED
from bfr_core.work import Summary
from bfr_spark import stages

PUBLISHED_LAYERS = ("buildings", "pois")


def ingest(runner: Runner, inputs: Inputs, out: Location) -> Summary:
    for name, layer in inputs.layers.items():
        for number, (given, raw) in enumerate(layer.batches()):
            part = f"part-{number:06}.parquet"
            (out / "raw" / name / part).write_table(raw)
            if name in PUBLISHED_LAYERS:
                (out / "given" / name / part).write_table(given)
    crs = {name: layer.crs for name, layer in inputs.layers.items()}
    stages.ingest(runner.spark, out, out / "raw", crs, inputs.projection)
    (out / "raw").delete()

    rows = {name: _account_for(name, out) for name in inputs.layers}
    for name, counts in rows.items():
        if not counts["used"]:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in counts["reasons"].items())
            raise InputError(f"{inputs.layers[name].source.name} has no row that can be used as {name}: {reasons}.")
    return {"rows": rows}


def row_counts(total: int, reasons: Counter[str]) -> Summary:
    rejected = reasons.total()
    return {"in": total, "used": total - rejected, "rejected": rejected, "reasons": dict(reasons.most_common())}


def _account_for(layer: str, out: Location) -> Summary:
    table, reasons = (out / layer).dataset(), Counter[str]()
    columns = {"layer": pc.scalar(layer), "id": pc.field("id"), "reason": pc.field("reason"), "row": pc.field("row")}
    with (out / "rejected" / f"{layer}.parquet").table_writer(REJECTED) as writer:
        for batch in table.to_batches(columns=columns, filter=pc.field("reason").is_valid()):
            writer.write_table(pa.table(batch).sort_by("row").cast(REJECTED))
            reasons.update(batch["reason"].to_pylist())
    return row_counts(table.count_rows(), reasons)
