"""Geometry as a table's cell holds it: WKT, WKB, GeoJSON, `lng,lat`, or Amap's outline `x,y;x,y;…`."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from bfr.inputs.cells import NUMBER, as_numbers, as_text

UNREADABLE = np.array(b"\0", object)  # is no WKB, so ingest rejects the row and says why
PAIR = rf"^[\s(\[]*(?P<x>{NUMBER})[\s,;]+(?P<y>{NUMBER})[\s)\]]*$"


def from_two_columns(x: pa.ChunkedArray, y: pa.ChunkedArray) -> np.ndarray:
    xy = np.column_stack([as_numbers(x), as_numbers(y)])
    read = ~np.isnan(xy).any(axis=1)
    wkb = np.where(pc.or_(as_text(x).is_valid(), as_text(y).is_valid()).to_numpy(), UNREADABLE, np.array(None))
    wkb[read] = shapely.to_wkb(shapely.points(xy[read]))
    return wkb


def from_one_column(values: pa.ChunkedArray, *, closed: bool) -> np.ndarray:
    """WKB. A run of points is a polygon's outline if `closed`, else a line."""
    if pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type):
        return values.to_numpy()
    text = pc.replace_substring(pc.replace_substring(as_text(values), "，", ","), "；", ";")
    pair = pc.extract_regex(text, PAIR)
    wkb = from_two_columns(pc.struct_field(pair, "x"), pc.struct_field(pair, "y"))
    other = np.flatnonzero(pc.and_(text.is_valid(), pair.is_null()).to_numpy())
    shapes = np.array([_shape(cell, closed) for cell in text.take(other).to_pylist()], dtype=object)
    wkb[other] = np.where(shapely.is_missing(shapes), UNREADABLE, shapely.to_wkb(shapes))
    return wkb


def parse(wkb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The WKB in a form that any reader takes, with its rings closed, and its shapes."""
    try:
        shapes = shapely.from_wkb(wkb, on_invalid="ignore")
    except NotImplementedError:  # a curve
        if len(wkb) == 1:
            return UNREADABLE[None], np.array([None])
        halves, shapes = zip(*map(parse, np.array_split(wkb, 2)), strict=True)
        return np.concatenate(halves), np.concatenate(shapes)
    wkb, faulty = wkb.copy(), np.flatnonzero(shapely.is_missing(shapes))
    shapes[faulty] = shapely.from_wkb(wkb[faulty], on_invalid="fix")
    mended = faulty[shapely.is_geometry(shapes[faulty])]
    wkb[mended] = shapely.to_wkb(shapes[mended])
    return wkb, shapes


def moved(
    wkb: np.ndarray, shapes: np.ndarray, move: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Both forms with their coordinates moved. What could not be parsed keeps its bytes, for ingest to reject."""
    shapes = shapely.transform(shapes, move)
    return np.where(shapely.is_missing(shapes), wkb, shapely.to_wkb(shapes)), shapes


def _shape(cell: str, closed: bool) -> shapely.Geometry | None:
    if cell.startswith("{"):
        return shapely.from_geojson(cell, on_invalid="ignore")
    if re.search("(?i)curve|circular|surface", cell):
        return None
    if cell[0].isalpha():
        return shapely.from_wkt(re.sub(r"(?i)^srid=\d+;", "", cell), on_invalid="fix")
    if "," not in cell:
        return parse(np.array([cell], dtype=object))[1][0]
    try:  # Amap parts a shape's rings with `|`, and in some answers its points with `_`
        rings = [
            np.array([point.split(",") for point in re.split("[;_]", ring) if point.strip()], float).reshape(-1, 2)
            for ring in cell.split("|")
        ]
        if closed:
            return shapely.multipolygons([shapely.polygons(ring) for ring in rings])
        return shapely.multilinestrings([shapely.linestrings(ring) for ring in rings])
    except (ValueError, shapely.errors.GEOSException):
        return None
