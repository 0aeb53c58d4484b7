"""Sedona brings each tile the rows of its window.

A tile's window is the extent of its own footprints, widened by the reach of any feature. So each tile has all
that its answers depend on, however far a footprint sticks out.
"""

from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bfr_core.contracts.features import CONTEXT_REACH
from bfr_core.settings import Settings
from bfr_core.taxonomy.kinds import KINDS, ROAD_KINDS
from bfr_spark.graph.window import LAYERS
from bfr_spark.spatial.joins import bounds_of_all, rows_in_windows
from bfr_spark.spatial.tiles import SHAPE_BOUNDS, tile_index, tile_name

SLACK = 1.0  # metres: a row at exactly the reach must not be lost to rounding
COLUMNS = {
    "key": "long",
    "geometry": "binary",
    **dict.fromkeys(("x", "y", "height", *SHAPE_BOUNDS), "double"),
    **dict.fromkeys(("id", "tile", "name", "kind", "anchor"), "string"),
}


def window_reach(settings: Settings) -> float:
    """How far from a tile's footprints its window holds all the other footprints."""
    rival_for_poi = 2 * settings.graph.poi_distance
    context = CONTEXT_REACH if settings.method == "best" else 0
    return max(settings.graph.density_radius, settings.tiles.margin, rival_for_poi, context)


def rows_by_window(
    buildings: DataFrame, pois: DataFrame | None, parcels: DataFrame | None, roads: DataFrame | None, settings: Settings
) -> DataFrame:
    """Each row once for every `window` that it is in, with its `layer`, and whether a building `is_own` there."""
    graph, shape = settings.graph, ("key", "geometry", *SHAPE_BOUNDS)
    height = F.coalesce("height", F.col("floors") * graph.floor_height)
    buildings = buildings.withColumns({"tile": tile_name("x", "y", settings.tiles.size), "height": height})
    layers = {"buildings": buildings.select(*shape, "x", "y", "id", "tile", "height", "name")}
    if pois is not None:
        evidence = _of_kinds(pois, KINDS).filter("source != 'default'")
        layers["pois"] = evidence.select("key", "x", "y", "kind", "name", "anchor")
        layers["poi_cells"] = _occupied_cells(pois, graph.poi_reach)
    if settings.method == "best":
        if parcels is not None:
            layers["parcels"] = _of_kinds(parcels, KINDS).select(*shape, "kind", "name", "anchor")
        if roads is not None:
            layers["roads"] = _of_kinds(roads, ROAD_KINDS).select(*shape, "kind")
        rows = _joined(layers, _windows(buildings, window_reach(settings)))
    else:  # without context, no name matters, nor any POI that is not at a footprint
        near: dict[str, DataFrame] = {name: layers.pop(name) for name in ("pois", "poi_cells") if name in layers}
        rows = _joined(layers, _windows(buildings, window_reach(settings)))
        if near:
            rows = rows.union(_joined(near, _windows(buildings, graph.poi_distance)))
        rows = rows.drop("name", "anchor")
    return rows.withColumn("is_own", F.expr("tile = window_tile")).drop("window_tile")


def _joined(layers: dict[str, DataFrame], windows: DataFrame) -> DataFrame:
    """One join serves all the layers, since each costs a job of its own."""
    together = reduce(DataFrame.union, (_in_common_columns(rows, name) for name, rows in layers.items()))
    return rows_in_windows(together, windows)


def _windows(buildings: DataFrame, reach: float) -> DataFrame:
    """A window is numbered by its lowest key, since numbers sort several times faster than names."""
    tiles = buildings.groupBy(F.col("tile").alias("window_tile"))
    return tiles.agg(F.min("key").alias("window"), *bounds_of_all(reach + SLACK))


def _occupied_cells(pois: DataFrame, size: float) -> DataFrame:
    """The column `x` and row `y` of each grid cell that holds a POI, with bounds that take in the cells next to it."""
    cells = pois.select(*(tile_index(axis, size).cast("double").alias(axis) for axis in ("x", "y"))).distinct()
    x, y = F.col("x"), F.col("y")
    bounds = (x - 1) * size, (y - 1) * size, (x + 2) * size, (y + 2) * size
    return cells.withColumns(dict(zip(SHAPE_BOUNDS, bounds, strict=True)) | {"key": F.lit(0).cast("long")})


def _of_kinds(rows: DataFrame, kinds: tuple[str, ...]) -> DataFrame:
    return rows.filter(f"kind in ({', '.join(map(repr, kinds))})")


def _in_common_columns(rows: DataFrame, layer: str) -> DataFrame:
    present = rows.columns
    columns = (name if name in present else f"cast(null as {kind}) as {name}" for name, kind in COLUMNS.items())
    return rows.selectExpr(f"{LAYERS.index(layer)} as layer", *columns)
