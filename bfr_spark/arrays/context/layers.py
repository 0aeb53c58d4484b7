"""The POIs, parcels and roads at and around footprints.

A distance is capped at CONTEXT_REACH. Where a layer has nothing that near, all its features are missing.
"""

import numpy as np
import shapely
from scipy.spatial import KDTree

from bfr_core.features import CONTEXT_REACH
from bfr_core.kinds import GROUPS, ROAD_KINDS
from bfr_spark.arrays.context.footprints import Features

AROUND = 100.0  # metres
FRONTAGE = 30.0
STREETS = ROAD_KINDS[:3]


def pois(shapes: np.ndarray, xy: np.ndarray, spots: np.ndarray, groups: np.ndarray) -> Features:
    footprint, poi = shapely.STRtree(shapely.points(spots)).query(shapes, "intersects")
    found = {}
    for group in GROUPS:
        tree = KDTree(spots[groups == group])
        found[f"poi_inside_{group}"] = np.bincount(footprint[groups[poi] == group], minlength=len(shapes))
        found[f"poi_around_{group}"] = tree.query_ball_point(xy, AROUND, return_length=True)
        found[f"poi_distance_{group}"] = np.minimum(
            tree.query(xy, distance_upper_bound=CONTEXT_REACH)[0], CONTEXT_REACH
        )
    return _where_reached(found, KDTree(spots).query(xy, distance_upper_bound=CONTEXT_REACH)[0])


def parcels(shapes: np.ndarray, xy: np.ndarray, plots: np.ndarray, groups: np.ndarray) -> Features:
    """Cover is by the one parcel of the group that covers most. `parcel_area` is of the smallest to cover half."""
    plot, footprint = shapely.STRtree(shapes).query(plots, "intersects")
    shapely.prepare(plots)
    cover, cut = np.ones(len(plot)), ~shapely.contains(plots[plot], shapes[footprint])
    clipped = shapely.intersection(plots[plot[cut]], shapes[footprint[cut]])
    cover[cut] = (shapely.area(clipped) / shapely.area(shapes[footprint[cut]])).round(6)

    centres, found = shapely.points(xy), {"parcel_area": np.full(len(shapes), np.nan)}
    np.fmin.at(found["parcel_area"], footprint[cover > 0.5], shapely.area(plots)[plot[cover > 0.5]])
    for group in GROUPS:
        covered = found[f"parcel_cover_{group}"] = np.zeros(len(shapes))
        np.maximum.at(covered, footprint[groups[plot] == group], cover[groups[plot] == group])
        found[f"parcel_distance_{group}"] = _distance(centres, plots[groups == group])
    return _where_reached(found, np.min([found[f"parcel_distance_{group}"] for group in GROUPS], axis=0))


def roads(xy: np.ndarray, own: np.ndarray, lines: np.ndarray, kinds: np.ndarray) -> Features:
    """`setback` is how much farther from a street it lies than the foremost of its neighbours: a shed's mark."""
    centres = shapely.points(xy)
    by_kind = {kind: _distance(centres, lines[kinds == kind]) for kind in ROAD_KINDS}
    street = np.min([by_kind[kind] for kind in STREETS], axis=0).clip(max=CONTEXT_REACH - FRONTAGE)
    pairs = KDTree(xy[own]).sparse_distance_matrix(KDTree(xy), FRONTAGE + 1e-6, output_type="ndarray")
    foremost = street[own]
    np.minimum.at(foremost, pairs["i"], street[pairs["j"]])
    found = {"setback": street[own] - foremost} | {f"road_distance_{kind}": far[own] for kind, far in by_kind.items()}
    return _where_reached(found, np.min(list(by_kind.values()), axis=0)[own])


def _distance(centres: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From each centroid to the nearest target."""
    distance = np.full(len(centres), CONTEXT_REACH)
    (i, _), nearest = shapely.STRtree(targets, node_capacity=4).query_nearest(
        centres, all_matches=False, return_distance=True
    )
    distance[i] = np.minimum(nearest, CONTEXT_REACH)
    return distance


def _where_reached(found: Features, nearest: np.ndarray) -> Features:
    return {name: np.where(nearest < CONTEXT_REACH, values, np.nan) for name, values in found.items()}
