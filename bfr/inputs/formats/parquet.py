"""GeoParquet: one file, or a folder of them."""

import json
from collections.abc import Iterator

import geopandas as gpd
import pyarrow as pa
import pyarrow.dataset as ds
from pyproj import CRS

from bfr.inputs.formats.source import BATCH_ROWS, Source
from bfr_core.errors import InputError
from bfr_core.projection import WGS84
from bfr_core.storage import Location

PARQUET = (".parquet", ".geoparquet", ".pq")


def open_parquet(name: str, location: Location) -> Source:
    try:
        files = [file.path for file in location.files()]
        files = [file for file in files if file.lower().endswith(PARQUET)] or files
        found = ds.dataset(files, None, "parquet", location.fs, "hive", location.path)
        schemas = [fragment.physical_schema for fragment in found.get_fragments()]
        dataset = found.replace_schema(pa.unify_schemas([found.schema, *schemas], promote_options="permissive"))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {str(error).rpartition(': ')[2]}") from None
    described = {_geometry_of(schema) for schema in schemas} or {(None, None, "WKB")}
    if len(described) > 1:
        raise InputError(f"{name}: its files differ in their CRS or their geometry column.")
    column, crs, encoding = described.pop()

    def as_wkb(table: pa.Table) -> pa.Table:
        if encoding == "WKB":
            return table
        native = table.schema.field(column).with_metadata({"ARROW:extension:name": f"geoarrow.{encoding}"})
        shapes = gpd.GeoDataFrame.from_arrow(pa.table([table[column]], pa.schema([native]))).geometry
        return table.set_column(table.schema.get_field_index(column), column, pa.array(shapes.to_wkb(), pa.binary()))

    def read() -> Iterator[pa.Table]:
        try:
            for batch in dataset.to_batches(batch_size=BATCH_ROWS, batch_readahead=1, fragment_readahead=1):
                yield as_wkb(pa.table(batch))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{name} is damaged: {str(error).splitlines()[0]}") from None

    return Source(name, as_wkb(dataset.schema.empty_table()).schema, read, column, crs)


def _geometry_of(schema: pa.Schema) -> tuple[str | None, str | None, str]:
    if b"geo" not in (schema.metadata or {}):
        return None, None, "WKB"
    geo = json.loads(schema.metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    crs = column.get("crs", WGS84)  # the standard: no entry means WGS 84, and null means unknown
    return geo["primary_column"], crs and CRS(crs).to_string(), column["encoding"]
