"""Type the POIs. The order of the evidence is a POI's category, then its name, then the default."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bfr_core.settings import NameSettings, Settings
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage, Summary
from bfr_core.taxonomy.kinds import HOME, UNCLASSIFIED
from bfr_core.taxonomy.schemes import Scheme
from bfr_spark.platform import parquet
from bfr_spark.platform.earlier_stages import layer, usable_rows
from bfr_spark.platform.threads import side_by_side
from bfr_spark.pois.classifier import by_classifier, fit_classifier
from bfr_spark.pois.name_stems import by_stem, with_stems
from bfr_spark.pois.road_units import road_units, with_unit
from bfr_spark.pois.similar_names import by_similar_name
from bfr_spark.pois.theme_words import by_theme_word, word_weights
from bfr_spark.spatial.frames import Keep, cached, looked_up

GIVEN = ("key", "x", "y", "name", "anchor")


def run_pois(spark: SparkSession, out: Location, layers: Stage, scheme: Scheme, settings: Settings) -> Summary:
    """Writes `pois` and, where theme words are sought, `words` for the report."""
    with parquet.scratch(out) as keep:
        pois, roads = usable_rows(spark, layers, "pois"), layer(spark, layers, "roads")
        as_published, keep_words = settings.method != "best", partial(parquet.saved, table=out / "words")
        typed = type_pois(pois, roads, scheme, settings.names, keep, as_published=as_published, keep_words=keep_words)
        parquet.write(typed, out / "pois")
    return {}


def type_pois(
    pois: DataFrame,
    roads: DataFrame | None,
    scheme: Scheme,
    settings: NameSettings,
    keep: Keep = cached,
    *,
    as_published: bool = True,
    keep_words: Keep = cached,
) -> DataFrame:
    """`key`, `x`, `y`, `name`, `anchor`, `kind`, `type` and `source` of every POI."""
    is_gate = F.col("kind") == UNCLASSIFIED
    result = pois.filter(~is_gate).select(*GIVEN, "kind", F.lit("category").alias("source"))
    counts = {row["kind"]: row["count"] for row in pois.groupBy("kind").count().collect()}
    if UNCLASSIFIED in counts:
        if as_published:
            by_source = _as_published(pois, roads, counts, scheme, settings, keep, keep_words)
        else:
            by_source = _beyond_the_paper(pois, counts, scheme, settings, keep)
        answers = reduce(DataFrame.union, (rows.withColumn("source", F.lit(name)) for name, rows in by_source.items()))
        gates = pois.filter(is_gate).select(*GIVEN).join(answers, "key", "left")
        result = result.unionByName(gates.fillna({"kind": HOME, "source": "default"}))
    return result.select(*GIVEN, "kind", looked_up("kind", scheme.class_of).alias("type"), "source")


def _as_published(
    pois: DataFrame,
    roads: DataFrame | None,
    counts: dict[str, int],
    scheme: Scheme,
    settings: NameSettings,
    keep: Keep,
    keep_words: Keep,
) -> dict[str, DataFrame]:
    """By source, the `key` and `kind` of the gates that it types. `counts` holds the number of POIs of each kind."""
    typed_count = sum(counts.get(kind, 0) for kind in scheme.class_of)
    named = pois.filter(F.col("kind").isin(UNCLASSIFIED, *scheme.class_of) & (F.col("name") != ""))
    named, is_gate = named.select("key", "id", "name", "kind", "x", "y"), F.col("kind") == UNCLASSIFIED

    def compare_names() -> DataFrame:
        units = None if roads is None else keep(road_units(roads, keep))
        return keep(by_similar_name(with_unit(named, units), settings, typed_count))

    def weigh_words() -> DataFrame:
        return keep_words(word_weights(named.filter(~is_gate), scheme))

    similar, weights = side_by_side(pois.sparkSession, [compare_names, weigh_words])
    themed = by_theme_word(named.filter(is_gate).join(similar, "key", "left_anti"), weights)
    return {"similar_name": similar, "theme_word": themed}


def _beyond_the_paper(
    pois: DataFrame, counts: dict[str, int], scheme: Scheme, settings: NameSettings, keep: Keep
) -> dict[str, DataFrame]:
    """By source, the `key` and `kind` of the gates that it types. `counts` holds the number of POIs of each kind."""
    typed = pois.filter(F.col("kind").isin(*scheme.class_of))
    typed_counts = {kind: count for kind, count in counts.items() if kind in scheme.class_of}

    def match_stems() -> tuple[DataFrame, DataFrame]:
        gates = keep(with_stems(pois.filter(F.col("kind") == UNCLASSIFIED)))
        return gates, keep(by_stem(gates, typed, settings.stem_distance, counts[UNCLASSIFIED]))

    steps: list[Callable[[], Any]] = [partial(fit_classifier, typed, typed_counts), match_stems]
    classifier, (gates, matched) = side_by_side(pois.sparkSession, steps)
    if classifier is None:
        return {"similar_name": matched}
    classified = by_classifier(gates, matched, typed, typed_counts, classifier, scheme)
    return {"similar_name": matched, "classifier": classified}
