"""The buildings that labels may mean, found without Spark. `bfr_spark/labels/candidates.py` finds the same."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from bfr.labels.pairs import REACH
from bfr.labels.tables import CANDIDATES, LINKED, as_frame
from bfr_core.contracts.schemas import among
from bfr_core.store.storage import Location

TAKES_PART = pc.field("reason").is_null() | pc.field("context")
NULL = pa.scalar(None)


def linked(marks: pa.Table, buildings: Location) -> pa.Table:
    """LINKED rows for the MARKS."""
    own = _holders(buildings, "row", pc.if_else(marks["is_own"], marks["row"], NULL))
    alike = _holders(buildings, "geometry", pc.if_else(marks["is_area"], marks["shape"], NULL))
    node = pc.coalesce(own["first_node"], alike["first_node"])
    ids = pc.if_else(pc.and_not(node.is_null(), marks["is_own"]), marks["id"], NULL)
    namesakes = _holders(buildings, "id", ids, outlines=marks["shape"].null_count < len(marks))
    links = namesakes | {"node": node, "fault": pc.coalesce(own["fault"], namesakes["fault"])}
    return pa.table(dict(zip(marks.column_names, marks.columns, strict=True)) | links).select(LINKED.names)


def candidates(marks: pd.DataFrame, buildings: Location) -> Iterator[pd.DataFrame]:
    """CANDIDATES for the marks that are asked, from one batch of buildings at a time."""
    shapes = marks["shape"][marks["is_asked"]]
    if shapes.empty:
        return
    tree = shapely.STRtree(shapely.from_wkb(shapes.to_numpy()))
    columns = {"node": "node", "building_id": "id", "area": "area", "outline": "geometry"}
    fields = {name: pc.field(column) for name, column in columns.items()}
    for batch in buildings.dataset().to_batches(fields, TAKES_PART, batch_readahead=1, fragment_readahead=1):
        footprint, mark = tree.query(shapely.from_wkb(batch["outline"].to_numpy(False)), "dwithin", REACH)
        near = pa.table(batch.take(footprint)).append_column("at", pa.array(shapes.index[mark]))
        yield as_frame(near, CANDIDATES)


def context_nodes(buildings: Location) -> np.ndarray:
    return buildings.dataset().to_table(["node"], pc.field("context"))["node"].to_numpy()


def _holders(
    buildings: Location, column: str, keys: pa.ChunkedArray, *, outlines: bool = False
) -> dict[str, pa.Array | pa.ChunkedArray]:
    """For each key, the facts of the buildings that have it in the column. All are null if none has."""
    facts = {name: pa.nulls(len(keys), LINKED.field(name).type) for name in ("first_node", "last_node", "named")}
    facts |= {"is_unique": pa.nulls(len(keys), pa.bool_()), "fault": pa.nulls(len(keys), pa.string())}
    if keys.null_count == len(keys):
        return facts
    columns = {
        "key": pc.field(column).cast(keys.type),
        "node": pc.if_else(TAKES_PART, pc.field("node"), NULL),
        "fault": pc.if_else(TAKES_PART, NULL, pc.field("reason")).cast(pa.string()),
        "outline": pc.if_else(TAKES_PART, pc.field("geometry"), NULL) if outlines else pc.scalar(NULL),
    }
    columns["outline"] = columns["outline"].cast(pa.binary())
    rows = buildings.dataset().to_table(columns, among(column, keys.drop_null()))
    measures = [("node", "min"), ("node", "max"), ("outline", "min"), ("fault", "min"), ([], "count_all")]
    groups = rows.group_by("key").aggregate(measures)
    groups = groups.take(pc.index_in(keys, groups["key"].combine_chunks()))
    return {
        "first_node": groups["node_min"],
        "last_node": groups["node_max"],
        "named": groups["outline_min"],
        "is_unique": pc.equal(groups["count_all"], 1),
        "fault": groups["fault_min"],
    }
