import numpy as np
import pytest
from scipy.spatial import KDTree

from bfr_spark.spatial import triangulation
from tests.support import oracles
from tests.support.towns import ORIGIN


def estate(rng, size, count):
    """Points of a grid, so that many fours lie on one circle and many threes on one line."""
    return rng.permutation(np.unique(rng.integers(size, size=(count, 2)), axis=0)) * 25.0 + ORIGIN


@pytest.mark.parametrize("seed", range(40))
def test_ties_fall_by_the_order_of_the_points_alone(seed):
    rng = np.random.default_rng(seed)
    points = estate(rng, rng.integers(2, 8), rng.integers(1, 22))
    if seed % 2:
        points = ((points - ORIGIN) @ np.linalg.qr(rng.normal(size=(2, 2)))[0] + ORIGIN).round(4)
    assert {*map(tuple, triangulation.edges(points))} == oracles.delaunay(points)


def test_a_tile_settles_nearly_all_of_a_dense_town():
    points = np.random.default_rng(0).uniform(0, 1000, (3000, 2)).round(4)
    is_own = (np.abs(points - 500) < 400).all(axis=1)
    edges, unsettled, _ = triangulation.first_pass(points, is_own, 99)
    assert not unsettled.any()
    assert np.unique(edges[:, 0]).tolist() == np.flatnonzero(is_own).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_the_nearest_point_to_a_far_place_is_one_of_the_few_that_are_exposed(seed):
    rng = np.random.default_rng(seed)
    points = estate(rng, 40, 900) if seed % 2 else rng.uniform(0, 1000, (900, 2)).round(4) + ORIGIN
    distance, nearest = KDTree(points).query(rng.uniform(-2000, 3000, (20_000, 2)) + ORIGIN)
    exposed = triangulation.is_exposed(points, 300)
    assert exposed[nearest[distance >= 300]].all()
    assert exposed.sum() < len(points) / 6
