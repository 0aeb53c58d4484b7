"""Ingest: project and repair each layer, key its rows by content, and mark those that cannot be used.

Every function returns all the rows that it was given, with a `reason` on those that are rejected.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import shapely
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bfr_core.limits import MAX_NAME_LENGTH
from bfr_core.projection import Coordinates, Projection
from bfr_spark.arrays.cleaning import LINE, POINT, POLYGON, clean
from bfr_spark.arrays.outlines import centroids
from bfr_spark.arrays.triangulation import CENTROID_DECIMALS
from bfr_spark.tiles import SHAPE_BOUNDS

OUTSIDE = "outside the boundary"


@dataclass(frozen=True)
class Placing:
    coordinates: Coordinates
    projection: Projection
    boundary: shapely.Geometry | None = None  # in the projection
    context: float = 0


def ingest_buildings(rows: DataFrame, placing: Placing) -> DataFrame:
    """Rows that share an outline share a `node`. The one with the lowest id stands for them all."""
    cleaned = _keyed(_cleaned(rows, placing, POLYGON, footprints=True), "geometry", "height", "floors")
    usable = F.col("reason").isNull()
    twins = Window.partitionBy("x", "y", F.xxhash64("geometry"), F.when(~usable, F.col("row")))
    twins = twins.orderBy("id", "key", "row")
    node = F.when(usable, F.first("key").over(twins))
    duplicate_of = F.when(F.row_number().over(twins) > 1, F.first("id").over(twins))
    return _context_marked(cleaned.withColumns({"node": node, "duplicate_of": duplicate_of}))


def ingest_pois(rows: DataFrame, placing: Placing) -> DataFrame:
    cleaned = _cleaned(rows, placing, POINT)
    cleaned = _reject(cleaned, F.length("name") > MAX_NAME_LENGTH, f"name of over {MAX_NAME_LENGTH:,} characters")
    return _context_marked(_categorised(_keyed(cleaned, "name", "category", "x", "y")))


def ingest_parcels(rows: DataFrame, placing: Placing) -> DataFrame:
    return _categorised(_keyed(_cleaned(rows, placing, POLYGON), "category", "geometry"))


def ingest_roads(rows: DataFrame, placing: Placing) -> DataFrame:
    return _categorised(_keyed(_cleaned(rows, placing, LINE), "category", "geometry"))


INGEST: dict[str, Callable[[DataFrame, Placing], DataFrame]] = {
    "buildings": ingest_buildings,
    "pois": ingest_pois,
    "parcels": ingest_parcels,
    "roads": ingest_roads,
}


def usable(rows: DataFrame) -> DataFrame:
    """The rows that take part: not rejected or else context, and one for each outline."""
    rows = rows.filter(F.col("reason").isNull() | F.col("context"))
    return rows.filter(F.col("duplicate_of").isNull()) if "duplicate_of" in rows.columns else rows


def _cleaned(rows: DataFrame, placing: Placing, dimension: int, footprints: bool = False) -> DataFrame:
    kept = [field for field in rows.schema if field.name != "geometry"]
    names = [field.name for field in kept]
    measures = ("x", "y") if dimension == POINT else ("x", "y", "area", *SHAPE_BOUNDS)

    def clean_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            wkb = batch["geometry"].to_numpy(zero_copy_only=False)
            shapes, reasons = clean(wkb, placing.coordinates, placing.projection, dimension, footprints=footprints)
            context = np.zeros(len(shapes), bool)
            if placing.boundary is not None and dimension != LINE:  # a road far away may still close a unit
                far, context = _beyond(shapes, placing.boundary, placing.context)
                reasons[far], shapes[far] = OUTSIDE, None
                context &= footprints or dimension == POINT
            columns = {name: batch[name] for name in names} | {
                "reason": pa.array(reasons, pa.string()),
                "context": pa.array(context),
            }
            if dimension == POINT:
                values = np.column_stack([shapely.get_x(shapes), shapely.get_y(shapes)])
            else:
                columns["geometry"] = pa.array(shapely.to_wkb(shapes), pa.binary())
                centres = centroids(shapes).round(CENTROID_DECIMALS)
                values = np.column_stack([centres, shapely.area(shapes), shapely.bounds(shapes)])
            # Adding zero turns -0.0, which would hash differently, into 0.0.
            numbers = {name: pa.array(v + 0.0, from_pandas=True) for name, v in zip(measures, values.T, strict=True)}
            yield pa.record_batch(columns | numbers)

    schema = [f"{field.name} {field.dataType.simpleString()}" for field in kept] + ["reason string", "context boolean"]
    schema += [] if dimension == POINT else ["geometry binary"]
    return rows.mapInArrow(clean_batches, ", ".join(schema + [f"{name} double" for name in measures]))


def _beyond(shapes: np.ndarray, boundary: shapely.Geometry, context: float) -> tuple[np.ndarray, np.ndarray]:
    """Which shapes lie farther from the boundary than the context, and which are centred within that rim."""
    shapely.prepare(boundary)
    near = shapely.dwithin(boundary, shapes, context)
    return ~near & ~shapely.is_missing(shapes), near & ~shapely.intersects(boundary, shapely.centroid(shapes))


def _context_marked(rows: DataFrame) -> DataFrame:
    """Rows just outside the boundary inform their neighbours, but are left out of the result."""
    rows = rows.withColumn("context", F.col("context") & F.col("reason").isNull())
    return _reject(rows, F.col("context"), f"{OUTSIDE}, and used as context")


def _keyed(rows: DataFrame, *content: str) -> DataFrame:
    """A `key` from the row's content, and an id made from the key where the row has none."""
    # xxhash64 skips a null, so that (3, null) and (null, 3) would otherwise collide.
    parts = (part for name in ("id", *content) for part in (F.col(name).isNull(), F.col(name)))
    keyed = rows.withColumn("key", F.shiftrightunsigned(F.xxhash64(*parts), 1))
    return keyed.withColumn("id", F.coalesce("id", F.concat(F.lit("bfr-"), F.lower(F.hex("key")))))


def _categorised(rows: DataFrame) -> DataFrame:
    rows = _reject(rows, F.col("category").isNull(), "no category")
    repeats = F.row_number().over(Window.partitionBy("key").orderBy("row")) > 1
    return _reject(rows, repeats, "exact repeat of another row")


def _reject(rows: DataFrame, faulty: Column, reason: str) -> DataFrame:
    return rows.withColumn("reason", F.coalesce("reason", F.when(faulty, reason)))
