"""The buildings that labels may mean. `bfr/labels/tables.py` describes the columns, and `bfr/labels` decides."""

from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bfr_spark.spatial.joins import footprints_near_labels


def with_links(marks: DataFrame, buildings: DataFrame, *, own: bool, others: bool, places: bool) -> DataFrame:
    """Each mark with what the buildings of its own row, its outline and its id say.

    The flags tell which marks there are, so that no join is made in vain.
    """
    rows = buildings.select(
        "row",
        "id",
        F.when(_takes_part(), F.col("node")).alias("node"),
        F.when(_takes_part(), F.col("geometry")).alias("shape"),
        F.when(~_takes_part(), F.col("reason")).alias("fault"),
    )
    linked = []
    if own:
        linked.append(marks.filter("is_own").join(rows.select("row", "node", "fault"), "row", "left"))
    if others:
        marks = marks.filter(~F.col("is_own"))
        facts = {"first_node": F.min("node"), "last_node": F.max("node"), "fault": F.min("fault")}
        facts |= {"is_unique": F.count("*") == 1} | ({"named": F.min("shape")} if places else {})
        named = marks.join(_holders(rows, "id", marks, facts), "id", "left")
        if places:
            alike = _holders(rows, "shape", marks.filter("is_area"), {"node": F.min("node")})
            named = named.join(alike, "shape", "left")
        linked.append(named)
    return reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), linked)


def footprints_near(marks: DataFrame, buildings: DataFrame, reach: float) -> DataFrame:
    """`at`, with the `node`, `building_id`, `area` and `outline` of each footprint within reach of that mark."""
    footprints = buildings.filter(_takes_part()).select("node", F.col("id").alias("building_id"), "area", "geometry")
    pairs = footprints_near_labels(footprints, marks.select("at", F.col("shape").alias("geometry")), reach)
    return pairs.withColumnRenamed("geometry", "outline")


def context_nodes(buildings: DataFrame) -> DataFrame:
    """`node` and `context`, for the buildings beyond the boundary that inform their neighbours."""
    return buildings.filter("context").select("node", "context").distinct()


def _takes_part() -> Column:
    return F.col("reason").isNull() | F.col("context")


def _holders(rows: DataFrame, key: str, marks: DataFrame, facts: dict[str, Column]) -> DataFrame:
    """One row for each of the marks' keys that buildings have. A constant id would otherwise pair all with all."""
    wanted = rows.join(marks.select(key), key, "left_semi")
    return wanted.groupBy(key).agg(*(fact.alias(name) for name, fact in facts.items()))
