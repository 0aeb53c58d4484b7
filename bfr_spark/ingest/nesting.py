"""Footprints that lie inside others: the parts of a building, and the buildings under an outline of a district."""

import numpy as np
import pandas as pd
import shapely
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bfr_spark.spatial.tiles import SHAPE_BOUNDS, TILE, spread_over_tiles, tile_index

INSIDE = 0.9  # of a footprint's area
TILE_SIZE = 4000
# A building's own parts fill it, and a podium carries only a few towers.
DISTRICT_AREA, DISTRICT_BUILDINGS, DISTRICT_COVER = 20_000, 20, 0.7


def nested_footprints(buildings: DataFrame, floor_height: float) -> DataFrame:
    """`node`, `is_district`, the id and node of its outermost host (`part_of`, `host_node`), and `host_floors`.

    `host_floors` is the most of any host.
    """
    siblings = Window.partitionBy("host")
    is_district = (
        (F.col("host_area") >= DISTRICT_AREA)
        & (F.count("*").over(siblings) >= DISTRICT_BUILDINGS)
        & (F.sum("area").over(siblings) < DISTRICT_COVER * F.col("host_area"))
    )
    host = F.struct("host_area", "host", "host_id", "host_floors")
    findings = _pairs(buildings, floor_height).select(
        F.when(is_district, F.col("host")).otherwise(F.col("node")).alias("node"),
        is_district.alias("is_district"),
        F.when(~is_district, host).alias("host"),
    )
    return findings.groupBy("node").agg(
        F.max("is_district").alias("is_district"),
        F.max("host")["host_id"].alias("part_of"),
        F.max("host")["host"].alias("host_node"),
        F.max("host.host_floors").alias("host_floors"),
    )


def floor_count(floor_height: float) -> Column:
    """The given floors, else the whole floors in the height. Null with neither."""
    from_height = F.when(F.col("height").isNotNull(), F.greatest(F.rint(F.col("height") / floor_height), F.lit(1.0)))
    return F.coalesce("floors", from_height)


def _pairs(buildings: DataFrame, floor_height: float) -> DataFrame:
    """Each footprint with each larger one that it lies in. A pair is found in the tile of the smaller's centroid."""
    floors = floor_count(floor_height).alias("floors")
    outlines = buildings.select("node", "id", "x", "y", "area", floors, "geometry", *SHAPE_BOUNDS)
    is_home = (F.col("column") == tile_index("x", TILE_SIZE)) & (F.col("row") == tile_index("y", TILE_SIZE))
    tiles = spread_over_tiles(outlines, SHAPE_BOUNDS, TILE_SIZE, 0).withColumn("inside", is_home).groupBy(*TILE)
    schema = "node long, area double, host long, host_id string, host_area double, host_floors double"
    return tiles.applyInPandas(_pairs_in_tile, schema)


def _pairs_in_tile(rows: pd.DataFrame) -> pd.DataFrame:
    area, node, bounds = rows["area"].to_numpy(), rows["node"].to_numpy(), rows[list(SHAPE_BOUNDS)].to_numpy()
    asked = np.flatnonzero(rows["inside"])
    centroids = shapely.points(rows[["x", "y"]].to_numpy()[asked])
    host, part = shapely.STRtree(centroids).query(shapely.box(*bounds.T))
    part = asked[part]

    is_smaller = (area[part] < area[host]) | ((area[part] == area[host]) & (node[part] < node[host]))
    low, high = np.maximum(bounds[part, :2], bounds[host, :2]), np.minimum(bounds[part, 2:], bounds[host, 2:])
    may_fit = is_smaller & ((high - low).prod(axis=1) >= INSIDE * area[part])
    host, part = host[may_fit], part[may_fit]

    shapes, needed = np.full(len(rows), None), np.union1d(host, part)
    shapes[needed] = shapely.from_wkb(rows["geometry"].to_numpy()[needed])
    shapely.prepare(shapes[host])
    overlap = shapely.intersects(shapes[host], shapes[part]) & ~shapely.touches(shapes[host], shapes[part])
    host, part = host[overlap], part[overlap]
    is_inside = shapely.area(shapely.intersection(shapes[host], shapes[part])) >= INSIDE * area[part]
    host, part = host[is_inside], part[is_inside]
    hosts = {f"host_{name}": rows[name].to_numpy()[host] for name in ("id", "area", "floors")}
    return pd.DataFrame({"node": node[part], "area": area[part], "host": node[host], **hosts})
