"""The faces of a network too large for one task: each tile cuts out its pieces, and their seams join them again.

A seam is a piece's stretch of its tile's border. The borders lie off the grid that lines are snapped to, so that no
line ends on a border or runs along it, and the seams on its two sides pair off.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bfr_spark.pois.faces import LONGEST_SEGMENT, noded, west_to_east, with_short_segments
from bfr_spark.spatial.polygons import centroids
from bfr_spark.spatial.tiles import SHAPE_BOUNDS

MARGIN = LONGEST_SEGMENT + 1  # holds every line that can bend a segment which enters the tile
OFF_GRID = np.array([2**0.5, 3**0.5]) / 4_000  # metres east and north, in a ratio that no slanting line has
ROUNDING = 1e-7  # metres: far above a coordinate's error, and far below OFF_GRID
SPECK = 1e-7  # square metres: less than any face on the grid, so only a sliver's tip that a border has cut off
# `side` is a position in SHAPE_BOUNDS. `start` and `end` are coordinates along it.
SEAM = pa.struct({"side": pa.int64(), "start": pa.float64(), "end": pa.float64()})
PIECE_KEY = ("column", "row", "piece")
PIECES = pa.schema(
    dict.fromkeys(PIECE_KEY, pa.int64())
    | dict.fromkeys((*SHAPE_BOUNDS, "x", "y", "area"), pa.float64())
    | {"seams": pa.list_(SEAM), "geometry": pa.binary()}
)
PIECE_UNITS = pa.schema(dict.fromkeys((*PIECE_KEY, "unit"), pa.int64()))


def runs(lines: np.ndarray, size: float) -> np.ndarray:
    """The lines in runs of short segments that start in one tile, so that a tile gets only its part of a long road."""
    xy, line = shapely.get_coordinates(with_short_segments(lines), return_index=True)
    starts = np.flatnonzero(line[:-1] == line[1:])
    is_first = np.diff(np.column_stack([line[starts], xy[starts] // size]), axis=0, prepend=np.nan).any(axis=1)
    run, is_last = np.cumsum(is_first) - 1, np.roll(is_first, -1)
    vertex, owner = np.concatenate([starts, starts[is_last] + 1]), np.concatenate([run, run[is_last]])
    order = np.lexsort((vertex, owner))
    return shapely.linestrings(xy[vertex[order]], indices=owner[order])


def tile_pieces(lines: np.ndarray, column: int, row: int, size: float) -> pa.Table:
    """The PIECES that fill a tile, from the `runs` within MARGIN of it."""
    corner = np.array([column, row])
    low, high = corner * size + OFF_GRID, (corner + 1) * size + OFF_GRID
    network = shapely.union_all([shapely.box(*low, *high).boundary, noded(lines)])
    polygons = shapely.get_parts(shapely.polygonize([network]))
    bounds = shapely.bounds(polygons)
    is_inside = ((bounds[:, :2] > low - ROUNDING) & (bounds[:, 2:] < high + ROUNDING)).all(axis=1)
    pieces, bounds = polygons[is_inside], bounds[is_inside]

    keys = np.full(len(pieces), column), np.full(len(pieces), row), np.arange(len(pieces))
    measures = *bounds.T, *centroids(pieces).T, shapely.area(pieces)
    return pa.table([*keys, *measures, _seams(pieces, np.concatenate([low, high])), shapely.to_wkb(pieces)], PIECES)


def stitched(pieces: pa.Table) -> pa.Table:
    """The `unit` of each piece that lines enclose, numbered as `faces` are, from all the pieces of a block of tiles.

    No line may reach the block's edge. The pieces need no `geometry`.
    """
    rows = pieces.select([*SHAPE_BOUNDS, "x", "y", "area"]).to_pandas()
    pairs = _across_seams(pieces)
    touching = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(pieces), len(pieces)))
    face = connected_components(touching, directed=False)[1]

    by_face = rows.assign(x=rows["x"] * rows["area"], y=rows["y"] * rows["area"]).groupby(face)
    bounds = np.column_stack([by_face[["west", "south"]].min(), by_face[["east", "north"]].max()])
    area = by_face["area"].sum().to_numpy()
    centres = by_face[["x", "y"]].sum().to_numpy() / area[:, None]
    enclosed = west_to_east(bounds, centres)[1:]  # what lies round all the others starts farthest west
    enclosed = enclosed[area[enclosed] > SPECK]
    unit = np.full(len(area), -1)
    unit[enclosed] = np.arange(len(enclosed))
    return pieces.select(list(PIECE_KEY)).append_column("unit", pa.array(unit[face])).filter(unit[face] >= 0)


def _seams(pieces: np.ndarray, frame: np.ndarray) -> pa.Array:
    """A list for each piece. `frame` is the tile's bounds."""
    xy, owner = shapely.get_coordinates(shapely.get_exterior_ring(pieces), return_index=True)
    on_side = np.abs(np.tile(xy, 2) - frame) < ROUNDING
    first, side = np.nonzero(on_side[:-1] & on_side[1:] & (owner[:-1] == owner[1:])[:, None])
    along = 1 - side % 2
    start, end = np.sort([xy[first, along], xy[first + 1, along]], axis=0)
    seams = pa.StructArray.from_arrays([side, start, end], fields=list(SEAM))
    return pa.ListArray.from_arrays(np.searchsorted(owner[first], np.arange(len(pieces) + 1)), seams)


def _across_seams(pieces: pa.Table) -> np.ndarray:
    """Rows of two positions in `pieces`: one with a seam on its east or north side, and the piece beyond its middle."""
    lists = pieces["seams"].combine_chunks()
    owner = pc.list_parent_indices(lists).to_numpy()
    seams = pa.Table.from_struct_array(lists.flatten()).to_pandas()
    # A border is named for the tile whose west or south side it is.
    seams = seams.assign(
        owner=owner,
        axis=seams["side"] % 2,
        column=pieces["column"].to_numpy()[owner] + (seams["side"] == 2),
        row=pieces["row"].to_numpy()[owner] + (seams["side"] == 3),
        middle=(seams["start"] + seams["end"]) / 2,
    )
    border, is_near = ["column", "row", "axis"], seams["side"] >= 2
    near = seams.loc[is_near, [*border, "owner", "middle"]].sort_values("middle")
    far = seams.loc[~is_near, [*border, "owner", "start", "end"]].sort_values("start")
    pairs = pd.merge_asof(near, far, left_on="middle", right_on="start", by=border, suffixes=("", "_beyond"))
    # Two lines may cross a border so close together that rounding could pair the wrong seams.
    is_clear = (pairs["middle"] > pairs["start"] + ROUNDING) & (pairs["middle"] < pairs["end"] - ROUNDING)
    return pairs.loc[is_clear, ["owner", "owner_beyond"]].to_numpy(int)
