"""The graph: nodes and edges, and under `best` their context."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow.parquet as pq
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from bfr_core.settings import Settings
from bfr_core.store.many_files import in_threads, link_files
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage, Summary
from bfr_spark.graph.gathering import rows_by_window, window_reach
from bfr_spark.graph.second_pass import second_pass
from bfr_spark.graph.tile_pass import TilePass
from bfr_spark.platform import parquet
from bfr_spark.platform.earlier_stages import layer, typed_pois, usable_rows
from bfr_spark.platform.threads import side_by_side
from bfr_spark.spatial.frames import Keep, map_groups

CARRIED_TABLES = ("edges", "remainder", "poi_buildings")


def run_graph(
    spark: SparkSession,
    out: Location,
    layers: Stage,
    typed: Stage | None,
    settings: Settings,
    earlier: Location | None = None,
) -> Summary:
    buildings, pois = usable_rows(spark, layers, "buildings"), typed_pois(spark, typed)
    parcels, roads = (layer(spark, layers, name) for name in ("parcels", "roads"))
    return write_graph(out, buildings, pois, parcels, roads, settings, earlier)


def write_graph(
    out: Location,
    buildings: DataFrame,
    pois: DataFrame | None,
    parcels: DataFrame | None,
    roads: DataFrame | None,
    settings: Settings,
    earlier: Location | None = None,
) -> Summary:
    """Write `nodes`, `edges` and, if there are POIs, `poi_buildings`. The summary counts the nodes and the edges.

    `earlier` is the folder of a graph that the same code made from the same footprints, parcels, roads and settings.
    All that does not depend on the POIs is taken from it.
    """
    spark = buildings.sparkSession
    tile_pass = _tile_pass(buildings, pois, parcels, roads, settings, pois_only=earlier is not None)
    with _on_disk(tile_pass) as tiles, parquet.scratch(out) as keep:
        if earlier is None:
            by_tile = {"nodes": _nodes(tiles), "edges": _edges(tiles, settings, keep)}
        else:
            tiles.count()  # or each write would start on the pass
            by_tile = {"nodes": _updated(parquet.read(spark, earlier / "nodes"), _nodes(tiles))}
            link_files({out / file.relative_to(earlier): file for file in (earlier / "edges").files()})
        writes = [partial(parquet.write_by_tile, rows, out / table) for table, rows in by_tile.items()]
        if pois is not None:
            writes.append(partial(parquet.write, _carried(tiles, "poi_buildings"), out / "poi_buildings"))
        side_by_side(spark, writes)
    return {table: sum(in_threads(_row_count, (out / table).files())) for table in ("nodes", "edges")}


def build_graph(
    buildings: DataFrame,
    pois: DataFrame | None,
    parcels: DataFrame | None,
    roads: DataFrame | None,
    settings: Settings,
    keep: Keep,
) -> tuple[DataFrame, DataFrame]:
    """The nodes and the edges, each with its `tile`."""
    tiles = keep(_tile_pass(buildings, pois, parcels, roads, settings))
    return _nodes(tiles), _edges(tiles, settings, keep)


def _tile_pass(
    buildings: DataFrame,
    pois: DataFrame | None,
    parcels: DataFrame | None,
    roads: DataFrame | None,
    settings: Settings,
    *,
    pois_only: bool = False,
) -> DataFrame:
    describe = TilePass(settings.graph, window_reach(settings), settings.method == "best", pois_only)
    rows = rows_by_window(buildings, pois, parcels, roads, settings)
    return map_groups(rows, "window", describe, from_arrow_schema(describe.schema))


def _nodes(tiles: DataFrame) -> DataFrame:
    return tiles.drop(*CARRIED_TABLES)


def _edges(tiles: DataFrame, settings: Settings, keep: Keep) -> DataFrame:
    """This counts the remainder, and so carries out the pass."""
    remainder, with_context = _carried(tiles, "remainder"), settings.method == "best"
    remaining = second_pass(remainder, settings.tiles.size, window_reach(settings), with_context, keep)
    return _carried(tiles, "edges").union(remaining).repartition("tile")


def _carried(tiles: DataFrame, table: str) -> DataFrame:
    return tiles.selectExpr(f"inline({table})")


def _updated(nodes: DataFrame, fresh: DataFrame) -> DataFrame:
    """The nodes, with the columns that `fresh` has in place of their own."""
    kept = nodes.drop(*(name for name in fresh.columns if name != "node"))
    return kept.join(fresh, "node", "inner").selectExpr(*nodes.columns).repartition("tile")


def _row_count(file: Location) -> int:
    """A dataset's own count would keep the footer of every file in memory."""
    return pq.read_metadata(file.path, filesystem=file.fs).num_rows


@contextmanager
def _on_disk(frame: DataFrame) -> Iterator[DataFrame]:
    """Computes the frame once for several writes. Unlike a scratch table, this keeps each tile in its partition."""
    try:
        yield frame.persist(StorageLevel.DISK_ONLY)
    finally:
        frame.unpersist()
