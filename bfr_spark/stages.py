"""The Spark stages between their folders: each reads tables, calls one method and writes tables."""

from collections.abc import Mapping

import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from bfr_core.schemes import Scheme
from bfr_core.settings import Settings
from bfr_core.storage import Location
from bfr_core.work import Stage, Summary
from bfr_spark import parquet
from bfr_spark.graph.context import building_context, with_context
from bfr_spark.graph.edges import graph_edges
from bfr_spark.graph.nodes import graph_nodes
from bfr_spark.ingest import INGEST, Placing, usable
from bfr_spark.pois.stage import type_pois
from bfr_spark.rules.stage import apply_rules


def ingest(spark: SparkSession, out: Location, raw: Location, placings: Mapping[str, Placing]) -> None:
    for layer, placing in placings.items():
        parquet.write(INGEST[layer](parquet.read(spark, raw / layer), placing), out / layer)


def pois(spark: SparkSession, out: Location, layers: Stage, scheme: Scheme, settings: Settings) -> Summary:
    with parquet.scratch(spark, out) as keep:
        given = usable(parquet.read(spark, layers / "pois"))
        roads, as_published = _layer(spark, layers, "roads"), settings.method != "best"
        parquet.write(type_pois(given, roads, scheme, settings.names, keep, as_published=as_published), out / "pois")
    return {}


def rules(
    spark: SparkSession, out: Location, layers: Stage, typed: Stage | None, scheme: Scheme, settings: Settings
) -> Summary:
    buildings, parcels = usable(parquet.read(spark, layers / "buildings")), _layer(spark, layers, "parcels")
    with parquet.scratch(spark, out) as keep:
        verdicts = apply_rules(buildings, _pois(spark, typed), parcels, scheme, settings.rules, settings.tiles, keep)
        parquet.write(verdicts, out / "verdicts")
    direct = (out / "verdicts").dataset().count_rows(pc.field("source") != "area_ratio")
    return {"direct_evidence": direct / buildings.count()}


def graph(spark: SparkSession, out: Location, layers: Stage, typed: Stage | None, settings: Settings) -> Summary:
    buildings = usable(parquet.read(spark, layers / "buildings"))
    pois = _pois(spark, typed)
    with parquet.scratch(spark, out) as keep:
        nodes = graph_nodes(buildings, pois, settings.graph, settings.tiles)
        edges = graph_edges(buildings, settings.tiles, keep)
        if settings.method == "best":
            parcels, roads = (_layer(spark, layers, name) for name in ("parcels", "roads"))
            context = keep(building_context(buildings, pois, parcels, roads, settings.graph, settings.tiles.size))
            nodes, edges = with_context(nodes, edges, context)
        parquet.write_by_tile(nodes, out / "nodes")
        parquet.write_by_tile(edges, out / "edges")
    return {table: (out / table).dataset().count_rows() for table in ("nodes", "edges")}


def _layer(spark: SparkSession, layers: Stage, name: str) -> DataFrame | None:
    return usable(parquet.read(spark, layers / name)) if (layers / name).exists() else None


def _pois(spark: SparkSession, typed: Stage | None) -> DataFrame | None:
    return None if typed is None else parquet.read(spark, typed / "pois")
