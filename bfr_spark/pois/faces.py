"""The faces that a network of lines encloses."""

import numpy as np
import shapely

from bfr_spark.spatial.polygons import centroids

SNAP_DECIMALS = 3  # snapping to millimetres closes the hairline gaps that reprojection opens
# Snapping bends a segment at each crossing along it, so its length bounds how far a tile must look.
LONGEST_SEGMENT = 1_000.0


def faces(lines: np.ndarray) -> np.ndarray:
    """Polygons, from west to east, so that a face's number does not depend on the order of the lines."""
    polygons = shapely.get_parts(shapely.polygonize([noded(with_short_segments(lines))]))
    return polygons[west_to_east(shapely.bounds(polygons), centroids(polygons))]


def with_short_segments(lines: np.ndarray) -> np.ndarray:
    """Single lines, without the parts that have no length."""
    parts = shapely.get_parts(lines)
    return shapely.segmentize(parts[shapely.length(parts) > 0], LONGEST_SEGMENT)


def noded(lines: np.ndarray) -> shapely.Geometry:
    """The lines, snapped, split wherever they meet, and with each overlap once."""
    return shapely.union_all(lines, grid_size=10.0**-SNAP_DECIMALS)


def west_to_east(bounds: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The order of faces: by their bounds, and then by their centroids."""
    return np.lexsort(np.column_stack([bounds, centres]).round(SNAP_DECIMALS).T[::-1])
