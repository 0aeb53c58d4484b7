"""Ingest: project and repair each layer, key its rows by content, and mark those that cannot be used.

Every function returns all the rows that it was given, with a `reason` on those that are rejected.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import shapely
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bfr_core.geo.repair import CONTEXT, DISTRICT, REPEAT, Placing, clean_layer
from bfr_core.taxonomy.categories.meanings import Meanings, with_kinds
from bfr_spark.ingest.nesting import floor_count, nested_footprints
from bfr_spark.spatial.frames import Keep
from bfr_spark.spatial.polygons import centroids
from bfr_spark.spatial.tiles import SHAPE_BOUNDS
from bfr_spark.spatial.triangulation import CENTROID_DECIMALS

CONTENT = {  # what a row's key is made of, beside its id
    "buildings": ("geometry", "height", "floors"),
    "pois": ("name", "category", "x", "y"),
    "parcels": ("category", "geometry"),
    "roads": ("category", "geometry"),
}


def ingest_layer(
    layer: str, rows: DataFrame, placing: Placing, floor_height: float, keep: Keep, meanings: Meanings
) -> DataFrame:
    """`meanings` give the rows their `kind` and `anchor`, by their `vocabulary` and `category`."""
    keyed = _keyed(_cleaned(layer, rows, placing, meanings), *CONTENT[layer])
    if layer == "buildings":
        return _context_marked(_with_hosts(keep(_with_twins(keyed)), floor_height, keep))
    return _context_marked(_without_repeats(keyed)) if layer == "pois" else _without_repeats(keyed)


def usable(rows: DataFrame) -> DataFrame:
    """The rows that take part: not rejected or else context, and one for each outline."""
    rows = rows.filter(F.col("reason").isNull() | F.col("context"))
    return rows.filter(F.col("duplicate_of").isNull()) if "duplicate_of" in rows.columns else rows


def _with_twins(buildings: DataFrame) -> DataFrame:
    """Rows that share an outline share a `node`. The one with the lowest id stands for them all."""
    usable = F.col("reason").isNull()
    twins = Window.partitionBy("x", "y", F.xxhash64("geometry"), F.when(~usable, F.col("row")))
    twins = twins.orderBy("id", "key", "row")
    node = F.when(usable, F.first("key").over(twins))
    duplicate_of = F.when(F.row_number().over(twins) > 1, F.first("id").over(twins))
    return buildings.withColumns({"node": node, "duplicate_of": duplicate_of})


def _with_hosts(buildings: DataFrame, floor_height: float, keep: Keep) -> DataFrame:
    """Adds `floor_count` and the columns that name a part's host, and rejects the outlines of whole districts."""
    nested = keep(nested_footprints(usable(buildings), floor_height))
    marked = _reject(buildings.join(nested, "node", "left"), F.col("is_district"), DISTRICT).drop("is_district")
    node = F.when(F.col("reason").isNull(), F.col("node"))
    return marked.withColumns({"node": node, "floor_count": floor_count(floor_height)})


def _cleaned(layer: str, rows: DataFrame, placing: Placing, meanings: Meanings) -> DataFrame:
    kept = {name: kind for name, kind in rows.dtypes if name not in ("geometry", "reason", "vocabulary")}
    kept |= dict.fromkeys(("kind", "anchor"), "string") if "vocabulary" in rows.columns else {}
    measures = ("x", "y") if layer == "pois" else ("x", "y", "area", *SHAPE_BOUNDS)

    def clean_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            table = with_kinds(pa.table(batch), meanings)
            shapes, reasons, context = clean_layer(layer, table, placing)
            columns = {name: table[name] for name in kept} | {
                "reason": pa.array(reasons, pa.string()),
                "context": pa.array(context),
            }
            if layer == "pois":
                values = np.column_stack([shapely.get_x(shapes), shapely.get_y(shapes)])
            else:
                columns["geometry"] = pa.array(shapely.to_wkb(shapes), pa.binary())
                centres = centroids(shapes).round(CENTROID_DECIMALS)
                values = np.column_stack([centres, shapely.area(shapes), shapely.bounds(shapes)])
            # Adding zero turns -0.0, which would hash differently, into 0.0.
            numbers = {name: pa.array(v + 0.0, from_pandas=True) for name, v in zip(measures, values.T, strict=True)}
            yield from pa.table(columns | numbers).to_batches()

    schema = [f"{name} {kind}" for name, kind in kept.items()] + ["reason string", "context boolean"]
    schema += [] if layer == "pois" else ["geometry binary"]
    if "reason" not in rows.columns:
        rows = rows.withColumn("reason", F.lit(None).cast("string"))
    return rows.mapInArrow(clean_batches, ", ".join(schema + [f"{name} double" for name in measures]))


def _context_marked(rows: DataFrame) -> DataFrame:
    """Rows just outside the boundary inform their neighbours, but are left out of the result."""
    rows = rows.withColumn("context", F.col("context") & F.col("reason").isNull())
    return _reject(rows, F.col("context"), CONTEXT)


def _keyed(rows: DataFrame, *content: str) -> DataFrame:
    """A `key` from the row's content, and an id made from the key where the row has none."""
    # xxhash64 skips a null, so that (3, null) and (null, 3) would otherwise collide.
    parts = (part for name in ("id", *content) for part in (F.col(name).isNull(), F.col(name)))
    keyed = rows.withColumn("key", F.shiftrightunsigned(F.xxhash64(*parts), 1))
    return keyed.withColumn("id", F.coalesce("id", F.concat(F.lit("bfr-"), F.lower(F.hex("key")))))


def _without_repeats(rows: DataFrame) -> DataFrame:
    repeats = F.row_number().over(Window.partitionBy("key").orderBy("row")) > 1
    return _reject(rows, repeats, REPEAT)


def _reject(rows: DataFrame, faulty: Column, reason: str) -> DataFrame:
    return rows.withColumn("reason", F.coalesce("reason", F.when(faulty, reason)))
