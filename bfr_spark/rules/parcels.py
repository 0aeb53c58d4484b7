"""Parcels: a building takes the type of the smallest typed parcel that covers most of it."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bfr_core.schemes import Scheme
from bfr_spark.frames import first_by, looked_up, rounded
from bfr_spark.joins import footprints_under_zones


def by_parcel(buildings: DataFrame, parcels: DataFrame, scheme: Scheme, min_share: float) -> DataFrame:
    """`node`, the class's `rank` in the scheme, and the `share` of the footprint that the parcel covers."""
    ranked = parcels.select("id", "key", "area", "geometry", looked_up("kind", scheme.rank_of).alias("rank"))
    covers = footprints_under_zones(buildings, ranked.filter(F.col("rank").isNotNull()))
    within = covers.withColumn("share", rounded("share")).filter(F.col("share") > min_share)
    return first_by(within, "node", [rounded("area"), F.col("id"), F.col("key")], "rank", "share")
