"""The edges that no tile of the first pass can settle.

Each tile settles the buildings whose neighbours it can prove. The rest lie on river banks, park edges and the hull, and
all over thinly settled country. With the buildings that may be their neighbours they form the remainder, whose
triangulation gives their edges exactly. Ever larger tiles settle the remainder in turn, until one task can finish it.
"""

from collections.abc import Iterator
from functools import partial, reduce

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from bfr_core.limits import MAX_REACH
from bfr_spark.graph.edges import REMAINDER, edge_schema, remaining_edges, settled_remainder
from bfr_spark.spatial.frames import Keep, map_groups
from bfr_spark.spatial.tiles import POINT_BOUNDS, spread_over_tiles, tile_number

ROWS_FOR_ONE_TASK = 300_000
GROWTH = 8  # of a tile's side, from one round to the next


def second_pass(remainder: DataFrame, size: float, margin: float, with_context: bool, keep: Keep) -> DataFrame:
    """The edges from the buildings that tiles of this size and margin left unsettled. It counts them at once."""
    schema, edges = edge_schema(with_context), []
    for larger_size, larger_margin in larger_tiles(size, margin):
        if remainder.count() <= ROWS_FOR_ONE_TASK:
            break
        both = keep(_settle_by_tile(remainder, larger_size, larger_margin, with_context))
        edges.append(both.filter(F.col("key").isNull()).select(*schema.names))
        remainder = both.filter(F.col("key").isNotNull()).select(*REMAINDER.names)
    finish = partial(remaining_edges, with_context=with_context)
    last = map_groups(remainder.withColumn("all", F.lit(0)), "all", finish, from_arrow_schema(schema))
    return reduce(DataFrame.union, edges, last)


def larger_tiles(size: float, margin: float) -> Iterator[tuple[float, float]]:
    """Each round's size and margin, up to the region's own size. A margin spans any edge that was settled before."""
    while size < MAX_REACH:
        size, margin = size * GROWTH, size + margin
        yield size, margin


def _settle_by_tile(remainder: DataFrame, size: float, margin: float, with_context: bool) -> DataFrame:
    """The settled edges and the next remainder in one table, where only the remainder's rows have a `key`."""
    schema = pa.unify_schemas([edge_schema(with_context), REMAINDER])

    def settle(rows: pa.Table) -> pa.Table:
        tables = settled_remainder(rows, margin, with_context)
        return pa.concat_tables(tables, promote_options="default").cast(schema)

    windows = spread_over_tiles(remainder, POINT_BOUNDS, size, margin).withColumn("window", tile_number())
    return map_groups(windows, "window", settle, from_arrow_schema(schema))
