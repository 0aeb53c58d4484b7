"""The order in which evidence types a POI: its category, a similar name, a theme word, the default."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bfr_core.kinds import HOME, UNCLASSIFIED
from bfr_core.schemes import Scheme
from bfr_core.settings import NameSettings
from bfr_spark.frames import Keep, cached, looked_up
from bfr_spark.pois.road_units import road_units, with_unit
from bfr_spark.pois.similar_names import by_similar_name
from bfr_spark.pois.theme_words import by_theme_word, theme_words


def type_pois(
    pois: DataFrame, roads: DataFrame | None, scheme: Scheme, settings: NameSettings, keep: Keep = cached
) -> DataFrame:
    """`key`, `x`, `y`, `kind`, `type` and `source` of every POI."""
    is_asked = F.col("kind") == UNCLASSIFIED
    typed = pois.filter(~is_asked).select("key", "x", "y", "kind", F.lit("category").alias("source"))
    asked = pois.filter(is_asked).select("key", "x", "y")
    if not asked.isEmpty():
        answers = asked.join(_by_name(pois, roads, scheme, settings, keep), "key", "left")
        typed = typed.unionByName(answers.fillna({"kind": HOME, "source": "default"}))
    return typed.select("key", "x", "y", "kind", looked_up("kind", scheme.class_of).alias("type"), "source")


def _by_name(pois: DataFrame, roads: DataFrame | None, scheme: Scheme, settings: NameSettings, keep: Keep) -> DataFrame:
    is_asked, is_typed = F.col("kind") == UNCLASSIFIED, F.col("kind").isin(*scheme.class_of)
    named = pois.filter((F.length("name") > 0) & (is_asked | is_typed)).select("key", "id", "name", "kind", "x", "y")
    units = None if roads is None else keep(road_units(roads))
    similar = keep(by_similar_name(with_unit(named, units), settings))
    unmatched = named.filter(is_asked).join(similar, "key", "left_anti")
    themed = by_theme_word(unmatched, theme_words(named.filter(is_typed), scheme))
    return similar.withColumn("source", F.lit("similar_name")).unionByName(
        themed.withColumn("source", F.lit("theme_word"))
    )
