"""The two rules that look only at a building's surroundings, parcel and type ratio, in one pass over each tile.

A tile's window is the extent of its own footprints and their widest buffers. Sedona brings it the rows that meet it.
"""

from functools import partial, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from bfr_core.settings import RuleSettings
from bfr_core.taxonomy.kinds import MAJOR_KINDS
from bfr_core.taxonomy.schemes import Scheme
from bfr_spark.rules.buffers import SLACK, points_in_buffers
from bfr_spark.rules.parcels import by_parcel
from bfr_spark.rules.pieces import in_pieces
from bfr_spark.rules.type_ratio import by_type_ratio
from bfr_spark.spatial.frames import coordinates, looked_up, map_groups
from bfr_spark.spatial.joins import bounds_of_all, rows_in_windows
from bfr_spark.spatial.tiles import SHAPE_BOUNDS, tile_index

EVIDENCE = pa.schema(
    {"node": pa.int64(), "tile": pa.int64(), "x": pa.float64(), "y": pa.float64(), "reach": pa.float64()}
    | {"source": pa.string(), "rank": pa.int32(), "share": pa.float64()}
    | {"id": pa.string(), "geometry": pa.binary(), "voters": pa.list_(pa.int64())}
)
BUILDING, PARCEL, POI = range(3)  # a row's `layer`


def direct_evidence(
    buildings: DataFrame,
    pois: DataFrame | None,
    parcels: DataFrame | None,
    scheme: Scheme,
    settings: RuleSettings,
    tile_size: float,
    *,
    with_voters: bool = False,
) -> DataFrame:
    """Every building's `node`, `tile`, `x` and `y`, and its `reach`: no part of it is farther from that centroid.

    One that a rule types has a `source`, `rank` and `share`, and any other keeps its `geometry`. One that POIs type
    keeps its `id` and, if asked for, has the keys of its `voters`. With neither POIs nor parcels there is no row.
    """
    schema = from_arrow_schema(EVIDENCE)
    if pois is None and parcels is None:
        return buildings.sparkSession.createDataFrame([], schema).limit(0)

    margin = 0 if pois is None else settings.max_buffer + SLACK
    home = F.xxhash64(tile_index("x", tile_size), tile_index("y", tile_size)).alias("home")
    # Two footprints limit each other's buffers only if their widest buffers meet.
    footprints = buildings.select(F.col("node").alias("key"), home, "id", "x", "y", "geometry", *_widened(margin))
    windows = footprints.groupBy(F.col("home").alias("tile")).agg(*bounds_of_all())

    layers = {BUILDING: footprints}
    rank = looked_up("kind", scheme.rank_of).alias("rank")
    if parcels is not None:
        layers[PARCEL] = in_pieces(parcels.select("key", "id", "area", rank, "geometry").dropna(subset="rank"))
    if pois is not None:
        major = F.col("kind").isin(*MAJOR_KINDS).alias("major")
        layers[POI] = pois.filter(F.col("kind").isin(*scheme.rank_of)).select("key", "x", "y", rank, major)
    rows = reduce(
        lambda above, below: above.unionByName(below, allowMissingColumns=True),
        (own.withColumn("layer", F.lit(layer)) for layer, own in layers.items()),
    )
    judge = partial(_judge_tile, settings=settings, with_voters=with_voters)
    return map_groups(rows_in_windows(rows, windows), "tile", judge, schema)


def _widened(margin: float) -> list[Column]:
    """A footprint's bounds, moved outwards by the margin."""
    steps = (-margin, -margin, margin, margin)
    return [(F.col(side) + step).alias(side) for side, step in zip(SHAPE_BOUNDS, steps, strict=True)]


def _judge_tile(window: pa.Table, settings: RuleSettings, with_voters: bool) -> pa.Table:
    """The EVIDENCE for a tile's own buildings, from all the rows in its window."""
    buildings, parcels, pois = (window.filter(pc.equal(window["layer"], layer)) for layer in (BUILDING, PARCEL, POI))
    is_own = pc.equal(buildings["home"], buildings["tile"])
    own, neighbours = buildings.filter(is_own), buildings.filter(pc.invert(is_own))
    footprints = shapely.from_wkb(own["geometry"].to_numpy())
    source, voters = np.full(len(own), None), np.full(len(own), None)
    rank, share = np.zeros(len(own), np.int32), np.zeros(len(own))

    if len(parcels):
        pieces = parcels.select(["key", "id", "area", "rank", "geometry"]).to_pandas()
        covered = by_parcel(footprints, pieces, settings.parcel_share)
        source[covered.index], rank[covered.index], share[covered.index] = "parcel", covered["rank"], covered["share"]

    asked = np.flatnonzero(pd.isna(source))
    if len(pois) and len(asked):
        # POIs that would vote alike from one point are measured once.
        piles = pois.group_by(["x", "y", "rank", "major"], use_threads=False).aggregate([("key", "list")])
        everything = np.concatenate([footprints, shapely.from_wkb(neighbours["geometry"].to_numpy())])
        pairs = points_in_buffers(everything, asked, coordinates(piles), settings.max_buffer)
        piles = piles.take(pairs["point"].to_numpy())
        votes = pairs.assign(rank=piles["rank"], major=piles["major"], count=pc.list_value_length(piles["key_list"]))
        voted = by_type_ratio(votes)
        source[voted.index], rank[voted.index], share[voted.index] = "type_ratio", voted["rank"], voted["share"]
        if with_voters:
            keys = votes.assign(keys=piles["key_list"].to_numpy()).groupby("footprint")["keys"]
            voters[voted.index] = keys.agg(lambda lists: np.concatenate(lists.tolist()).tolist())[voted.index]

    is_undecided = pd.isna(source)
    to_sides = np.abs(shapely.bounds(footprints) - np.tile(coordinates(own), 2))
    columns = {name: own[name] for name in ("tile", "x", "y")} | {
        "node": own["key"],
        "reach": np.hypot(*np.maximum(to_sides[:, :2], to_sides[:, 2:]).T),
        "source": source,
        "rank": pa.array(rank, mask=is_undecided),
        "share": pa.array(share, mask=is_undecided),
        "id": pc.if_else(source == "type_ratio", own["id"], None),
        "geometry": pc.if_else(is_undecided, own["geometry"], None),
        "voters": voters,
    }
    return pa.table(columns, schema=EVIDENCE)
