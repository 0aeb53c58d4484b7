"""Spark's reads and writes in a run folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from bfr_core.store.storage import Location
from bfr_spark.platform.object_store import s3_conf
from bfr_spark.spatial.frames import Keep

# Keys and coordinates seldom repeat, so that a dictionary would be built only to be thrown away.
PLAIN = {"parquet.enable.dictionary": "false"}


def read(spark: SparkSession, table: Location) -> DataFrame:
    # Given the schema, Spark starts no job to find it. It takes a path to read as a glob pattern.
    schema = from_arrow_schema(table.dataset().schema)
    reader = spark.read.options(**_store_options(spark, table)).schema(schema)
    return reader.parquet(re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", _uri(table)))


def write(frame: DataFrame, table: Location) -> None:
    _writer(frame, table).parquet(_uri(table))


def saved(frame: DataFrame, table: Location) -> DataFrame:
    write(frame, table)
    return read(frame.sparkSession, table)


def write_by_tile(frame: DataFrame, table: Location) -> None:
    """Each tile's rows should lie in one partition, or it gets several files."""
    in_order = frame.sortWithinPartitions("tile", *frame.columns[:2])
    _writer(in_order, table).partitionBy("tile").parquet(_uri(table))
    if not table.files():  # an empty partitioned table would lose its columns
        (table / "empty.parquet").write_table(to_arrow_schema(frame.schema).empty_table())


@contextmanager
def scratch(folder: Location) -> Iterator[Keep]:
    """Keeps tables on disk, which outlives an executor and tells the planner their true sizes."""
    numbers = count()
    yield lambda frame: saved(frame, folder / "scratch" / str(next(numbers)))
    (folder / "scratch").delete()


def _writer(frame: DataFrame, table: Location) -> DataFrameWriter:
    return frame.write.options(**PLAIN, **_store_options(frame.sparkSession, table))


def _store_options(spark: SparkSession, table: Location) -> dict[str, str]:
    """Given with each read and write, so that a user's session stays as it is. Its own settings win."""
    if table.is_local:
        return {}
    settings = spark.sparkContext.getConf()
    return {key: value for key, value in s3_conf().items() if not settings.contains(f"spark.hadoop.{key}")}


def _uri(table: Location) -> str:
    return table.store.hadoop_address(table.path)
