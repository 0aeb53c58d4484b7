"""A Delaunay triangulation whose ties fall the same way in every tile.

GEOS inserts points in (x, y) order and flips an edge only for a point strictly inside a circle. So of four
points on one circle the last in that order counts as outside, whichever other points are present. Qhull
gives no such guarantee. Points are whole numbers of a small unit, which keeps their differences exact.
"""

from typing import NamedTuple

import numpy as np
import shapely

CENTROID_DECIMALS = 4
UNITS_PER_METRE = 10**CENTROID_DECIMALS


class FirstPass(NamedTuple):
    edges: np.ndarray  # all that start at a settled point of the tile's own
    unsettled: np.ndarray  # a mask of the tile's other points
    remainder: np.ndarray  # a mask of those, and of the points that may be a neighbour of an unsettled one


def edges(xy: np.ndarray) -> np.ndarray:
    """Every edge in both directions, in order, as two positions in `xy`, whose points must be distinct."""
    return _edges(xy, _triangles(xy))


def first_pass(xy: np.ndarray, is_own: np.ndarray, margin: float) -> FirstPass:
    """Settle a tile's own points. `xy` must hold every point within the margin of their bounding box.

    A point is settled if its triangles surround it and all their circumcircles lie in that wider box, for then no
    point outside could change its neighbours.
    """
    triangles = _triangles(xy)
    pairs = _edges(xy, triangles)
    source, target = pairs.T
    settled = is_own & _is_surrounded(triangles, pairs, len(xy))
    low, high = xy[is_own].min(axis=0) - margin, xy[is_own].max(axis=0) + margin
    centre, radius = _circumcircles(xy[triangles])
    radius = radius[:, None] * 1.001 + 0.001  # to be wrongly unsettled costs only time
    settled[triangles[~((centre - radius > low) & (centre + radius < high)).all(axis=1)]] = False

    # An unsettled point's true neighbour is its neighbour here too, or lies beyond the margin and reports itself.
    unsettled = is_own & ~settled
    remainder = unsettled.copy()
    remainder[target[unsettled[source]]] = True
    leaving = pairs[is_own[source] & ~is_own[target]]
    is_long = np.abs(xy[leaving[:, 0]] - xy[leaving[:, 1]]).max(axis=1) > margin - 0.001
    remainder[leaving[is_long, 0]] = True
    return FirstPass(pairs[settled[source]], unsettled, remainder)


def is_exposed(xy: np.ndarray, distance: float) -> np.ndarray:
    """A mask of the distinct points that may be the nearest to a place at that distance or farther."""
    triangles = _triangles(xy)
    exposed = ~_is_surrounded(triangles, _edges(xy, triangles), len(xy))
    radius = _circumcircles(xy[triangles])[1]  # the circles' centres are the corners of the Thiessen cells
    exposed[triangles[~(radius * 1.001 < distance)]] = True
    return exposed


def _is_surrounded(triangles: np.ndarray, pairs: np.ndarray, points: int) -> np.ndarray:
    """A point on the hull has one more neighbour than it has triangles."""
    corners = np.bincount(triangles.ravel(), minlength=points)
    return (corners > 0) & (corners == np.bincount(pairs[:, 0], minlength=points))


def _triangles(xy: np.ndarray) -> np.ndarray:
    """Rows of three positions in `xy`."""
    if len(xy) < 3:
        return np.empty((0, 3), int)
    grid = np.round(xy * UNITS_PER_METRE)
    # GEOS takes the vertices of any geometry, and hands their z through: here each point's position.
    vertices = shapely.linestrings(np.column_stack([grid - grid.min(axis=0), np.arange(len(xy))]))
    corners = shapely.get_coordinates(shapely.delaunay_triangles(vertices), include_z=True)
    return corners[:, 2].astype(int).reshape(-1, 4)[:, :3]


def _edges(xy: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    if len(triangles):
        a, b = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    else:  # points on one line form a chain
        chain = np.lexsort(xy.T[::-1])
        a, b = chain[:-1], chain[1:]
    codes = np.sort(np.concatenate([a * len(xy) + b, b * len(xy) + a]))
    distinct = codes[np.diff(codes, prepend=-1) > 0]  # np.unique is several times slower
    return np.column_stack(np.divmod(distinct, len(xy)))


def _circumcircles(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the radius of the circle through each triangle's corners."""
    (bx, by), (cx, cy) = (np.round((corners[:, i] - corners[:, 0]) * UNITS_PER_METRE).T for i in (1, 2))
    b_squared, c_squared = bx**2 + by**2, cx**2 + cy**2
    offset = np.column_stack([cy * b_squared - by * c_squared, bx * c_squared - cx * b_squared])
    with np.errstate(divide="ignore", invalid="ignore"):
        offset /= 2 * (bx * cy - by * cx)[:, None] * UNITS_PER_METRE
    return corners[:, 0] + offset, np.hypot(*offset.T)
