"""The boundary that limits a run's output."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import shapely

from bfr.inputs.formats.source import Source
from bfr.inputs.layer import Layer
from bfr_core.errors import InputError
from bfr_core.geo.projection import WGS84

CURVE_STEPS = 64  # long sides bend when projected


def box_source(text: str) -> Source:
    try:
        west, south, east, north = map(float, re.split(r"[\s,;]+", text.strip()))
    except ValueError:
        west = south = east = north = 0
    if west >= east or south >= north:
        raise InputError(f"--boundary {text} is no box. Give west,south,east,north, or a file of polygons.")
    table = pa.table({"geometry": [shapely.box(west, south, east, north).wkb]})

    def read() -> Iterator[pa.Table]:
        yield table

    return Source(f"--boundary {text}", table.schema, read, "geometry", WGS84)


def outline(boundary: Layer, crs: str) -> shapely.Geometry:
    """The boundary's area in a CRS."""
    shapes = np.concatenate(list(boundary.shapes()))
    areas = shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]
    if not len(areas):
        raise InputError(f"{boundary.origin} holds no polygon to serve as a boundary.")
    west, south, east, north = shapely.total_bounds(areas)
    if 0 < (step := (east - west + north - south) / CURVE_STEPS) < np.inf:
        areas = shapely.segmentize(shapely.make_valid(areas, method="structure", keep_collapsed=False), step)
    projected = shapely.transform(areas, lambda xy: boundary.coordinates.to(crs, xy))
    if not np.isfinite(shapely.get_coordinates(projected)).all():
        raise InputError(f"{boundary.origin} reaches too far from the city to serve as its boundary.")
    return shapely.union_all(shapely.make_valid(projected, method="structure", keep_collapsed=False))
