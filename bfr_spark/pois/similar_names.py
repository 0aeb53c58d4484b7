"""Similar names: a gate takes the kind of the typed POI in its road unit whose name is most like its own."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bfr_core.settings import NameSettings
from bfr_core.taxonomy.kinds import UNCLASSIFIED
from bfr_spark.pois.namesakes import MATCH, kinds_by_similar_name
from bfr_spark.spatial.frames import first_by

ASKED_PER_TASK = 60_000
KNOWN_PER_TASK = 1_500_000  # a worker needs about a kilobyte for each


def by_similar_name(
    pois: DataFrame, settings: NameSettings, typed_count: int, asked_per_task: int = ASKED_PER_TASK
) -> DataFrame:
    """`key` and `kind`, from named POIs that have a `unit`: unclassified ones, and at most `typed_count` typed ones.

    A crowded unit's gates are dealt into shards, and so are its typed POIs. Each pair of shards is a task.
    """
    is_asked, may_split_known = F.col("kind") == UNCLASSIFIED, typed_count > KNOWN_PER_TASK
    shards = (
        (pois if may_split_known else pois.filter(is_asked))
        .groupBy("unit")
        .agg(
            F.ceil(F.count_if(is_asked) / asked_per_task).alias("asked_shards"),
            F.greatest(F.ceil(F.count_if(~is_asked) / KNOWN_PER_TASK), F.lit(1)).alias("known_shards"),
        )
    )
    # A join that shuffled by unit would serve for the grouping too, and leave all of a unit's shards in one task.
    dealt = pois.join(F.broadcast(shards.filter("asked_shards > 0")), "unit", "inner")
    dealt = dealt.withColumn("asked_shard", _own_or_every_shard(is_asked, "asked_shards"))
    dealt = dealt.withColumn("known_shard", _own_or_every_shard(~is_asked, "known_shards"))
    task = ("unit", "asked_shard", "known_shard")

    def match(rows: pd.DataFrame) -> pd.DataFrame:
        asked = rows["kind"] == UNCLASSIFIED
        return kinds_by_similar_name(rows[asked], rows[~asked], settings.min_similarity, settings.prefix_weight)

    schema = ", ".join(f"{name} {kind}" for name, kind in MATCH.items())
    matches = dealt.select(*task, "key", "id", "name", "kind", "x", "y").groupBy(*task).applyInPandas(match, schema)
    if not may_split_known:
        return matches.select("key", "kind")
    return first_by(matches, "key", [-F.col("score"), *map(F.col, ("distance", "rival_id", "rival_key"))], "kind")


def _own_or_every_shard(is_dealt: Column, shards: str) -> Column:
    own, every = F.array(F.pmod(F.xxhash64("name"), F.col(shards))), F.sequence(F.lit(0), F.col(shards) - 1)
    return F.explode(F.when(is_dealt, own).otherwise(every))
