"""A declared join, done by Spark."""

import operator
from functools import reduce

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bfr.publish.lookups import Lookup
from bfr_spark.platform import parquet

TASK_ROWS = 500_000


def joined_frame(spark: SparkSession, lookup: Lookup, row_count: int) -> DataFrame:
    """The lookup's rows, of which there are about `row_count`, in no order, with the columns that they look up."""
    conditions = [F.col(name).isNotNull() for name in (lookup.key, *lookup.not_null)]
    conditions += [F.col(name).isNull() for name in lookup.null]
    rows = parquet.read(spark, lookup.table, _stored_columns(lookup)).filter(reduce(operator.and_, conditions))
    rows = rows.select(*(column.alias(name) for name, column in lookup.selection(F.col).items()))
    # Spark would give a task a few tiles' files, and each task costs a file for every partition of the shuffle.
    rows = rows.coalesce(max(2 * spark.sparkContext.defaultParallelism, row_count // TASK_ROWS))
    for join in lookup.joins:
        by, matches = join.by or join.key, joined_frame(spark, join, row_count)
        names = [by if name == join.key else join.prefix + name for name in matches.columns]
        rows = rows.join(matches.toDF(*names), by, "left")
    return rows


def _stored_columns(lookup: Lookup) -> pa.Schema:
    """Those that the lookup reads. Spark 3.5 knows no list of a fixed size."""
    read = {lookup.key, *lookup.null, *lookup.not_null}.union(*lookup.columns.values())
    types = {field.name: field.type for field in lookup.table.dataset().schema if field.name in read}
    lists = {name: pa.list_(kind.value_type) for name, kind in types.items() if pa.types.is_fixed_size_list(kind)}
    return pa.schema(types | lists)
