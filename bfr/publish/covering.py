"""GeoParquet 1.1's covering: a column of each row's bounds, by whose statistics a reader skips what lies elsewhere."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from bfr.inputs.formats.row_groups import SIDES
from bfr_core.names import free_name

PLAIN_POINT = np.dtype([("header", "V5"), ("xy", "<f8", 2)])
POINT_HEADER = b"\x01\x01\x00\x00\x00"  # little-endian, and two dimensions


def with_covering(table: pa.Table) -> pa.Table:
    """With a last column `bbox`, or `bbox_2` if the user has a `bbox`."""
    name, geo = free_name("bbox", table.column_names), json.loads(table.schema.metadata[b"geo"])
    geo["columns"]["geometry"]["covering"] = {"bbox": {side: [name, side] for side in SIDES}}
    covered = table.append_column(name, pa.StructArray.from_arrays(list(bounds_of(table["geometry"]).T), SIDES))
    return covered.replace_schema_metadata(table.schema.metadata | {b"geo": json.dumps(geo)})


def covering_of(schema: pa.Schema) -> str:
    """The name of the covering's column."""
    return json.loads(schema.metadata[b"geo"])["columns"]["geometry"]["covering"]["bbox"]["xmin"][0]


def bounds_of(wkb: pa.ChunkedArray) -> np.ndarray:
    """A row of the SIDES for each geometry."""
    if pc.all(pc.starts_with(wkb, POINT_HEADER), skip_nulls=False).as_py():  # ten times quicker than parsing them
        points = wkb.cast(pa.binary(PLAIN_POINT.itemsize)).combine_chunks()
        xy = np.frombuffer(points.buffers()[1], PLAIN_POINT, len(points), points.offset * PLAIN_POINT.itemsize)["xy"]
        return np.hstack([xy, xy])
    return shapely.bounds(shapely.from_wkb(wkb.to_numpy(), on_invalid="fix"))
