import re

import numpy as np
import pytest
import shapely

from bfr_core.settings import RuleSettings, TileSettings
from bfr_core.taxonomy.schemes import SEVEN, SIX
from bfr_spark.rules import area_ratio, thiessen
from bfr_spark.rules.area_ratio import by_area_ratio
from bfr_spark.rules.direct_evidence import direct_evidence
from bfr_spark.rules.pieces import MAX_VERTICES, pieces_of
from bfr_spark.rules.stage import apply_rules, poi_buildings
from tests.support import oracles
from tests.support.frames import ingested
from tests.support.towns import block, layer, random_town

HOME, SCHOOL, SHOP, FOOD = "120302", "141203", "060100", "050100"


def layers(spark, keep, town):
    return [
        ingested(spark, name, town[name], keep) if name in town else None for name in ("buildings", "pois", "parcels")
    ]


def verdicts(spark, keep, town, scheme, tiles):
    buildings, pois, parcels = layers(spark, keep, town)
    typed = apply_rules(buildings, pois, parcels, scheme, RuleSettings(), tiles, keep)
    rows = typed.join(buildings.select("node", "id"), "node").collect()
    assert len({row.id for row in rows}) == len(rows)
    return {row.id: (row.type, row.source, pytest.approx(row.confidence, abs=1e-4)) for row in rows}


@pytest.mark.parametrize(("seed", "scheme", "tiles"), [(0, SEVEN, TileSettings(90, 20)), (1, SIX, TileSettings())])
def test_rules_match_the_oracle(spark, keep, seed, scheme, tiles):
    town = random_town(seed)
    expected = oracles.rules(**town, scheme=scheme)
    assert {source for _, source, _ in expected.values()} == {"parcel", "type_ratio", "area_ratio"}
    assert verdicts(spark, keep, town, scheme, tiles) == expected


def test_each_reading_of_the_paper(spark, keep):
    """One case to a kilometre. A POI is (x, y, code), and a parcel (shape, code)."""
    cases = [
        ([], [(block(0, 0, 200, 200), "3192"), (block(0, 0, 50, 50), "3195"), (block(0, 0, 20, 20), "4125")]),
        ([(0, 0, FOOD)], [(shapely.box(0, -50, 50, 50), "3192")]),
        ([(0, 0, SHOP), (1, 0, SHOP), (2, 0, HOME)], []),
        ([(0, 20, SHOP), (0, 9, FOOD)], []),
        ([(0, 1, SCHOOL), (0, 2, HOME)], []),
        ([(0, 105, SHOP), (0, 106, HOME)], []),
    ]
    spots = [(1000 * i + x, y, code) for i, (pois, _) in enumerate(cases) for x, y, code in pois]
    plots = [(shapely.affinity.translate(s, 1000 * i), code) for i, (_, own) in enumerate(cases) for s, code in own]
    spots += [(6000, 0, FOOD), (6010, 5.5, HOME)]
    town = {
        "buildings": layer([block(1000 * i, 0) for i in range(7)] + [block(6010, 0), block(2500, 0)], "b"),
        "pois": layer([shapely.Point(x, y) for x, y, _ in spots], "p", category=[code for *_, code in spots]),
        "parcels": layer([plot for plot, _ in plots], "z", category=[code for _, code in plots]),
    }
    assert verdicts(spark, keep, town, SEVEN, TileSettings(500, 50)) == {
        "b000": ("school", "parcel", 1),  # the smallest typed parcel; a car park hides nothing
        "b001": ("restaurant", "type_ratio", 1),  # exactly half is not within
        "b002": ("residence", "type_ratio", 1),  # a major type outvotes shops
        "b003": ("restaurant", "type_ratio", 0.5),  # a tie goes to the nearest
        "b004": ("residence", "type_ratio", 0.5),  # and then to the scheme's order
        "b005": ("retail", "type_ratio", 1),  # the buffer ends at 100 m
        "b006": ("restaurant", "type_ratio", 1),
        "b007": ("restaurant", "area_ratio", 1),  # touching, so the POI just outside does not count
        "b008": ("residence", "area_ratio", 0.5),  # halved by two cells
    }


def test_what_lies_in_other_tiles_counts(spark, keep):
    """The only POIs are in one corner of the country, and a round parcel of many vertices lies over many tiles."""
    rng = np.random.default_rng(0)
    village = [block(40 * i, 40 * j) for i in range(5) for j in range(5)]
    long, at_its_end = shapely.box(0, 400, 900, 410), shapely.box(904, 400, 910, 410)
    remote = [block(x, y) for x, y in [*rng.uniform(-3000, 3000, (40, 2)), (500_000, 100), (-9000, 100)]]
    spots = [(footprint.centroid.x, footprint.centroid.y) for footprint in village] + [(5, 413)]
    codes = [*rng.choice([HOME, SCHOOL, SHOP, FOOD], len(village)).tolist(), HOME]
    town = {
        "buildings": layer([long, at_its_end, *village, *remote, shapely.box(2400, 1000, 2510, 1020)], "b"),
        "pois": layer(shapely.points(spots), "p", category=codes),
        "parcels": layer([shapely.Point(1500, 1000).buffer(1000, quad_segs=500)], "z", category=["3195"]),
    }
    expected = oracles.rules(**town, scheme=SEVEN)
    assert expected["b000"][1] == "area_ratio"  # the neighbour at its far end leaves it a buffer of 2 m
    assert verdicts(spark, keep, town, SEVEN, TileSettings(60, 0)) == expected


def test_remote_tiles_need_only_the_exposed_seeds(spark, keep, monkeypatch):
    monkeypatch.setattr(area_ratio, "FEW_REMOTE_TILES", 0)
    rng = np.random.default_rng(0)
    spots = np.mgrid[:10, :10].reshape(2, -1).T * 40 + rng.uniform(0, 20, (100, 2))
    around = zip(rng.uniform(0, 2 * np.pi, 40), np.geomspace(350, 50_000, 40), strict=True)
    remote = [block(200 + far * np.cos(angle), 200 + far * np.sin(angle), 60, 60) for angle, far in around]
    town = {
        "buildings": layer([*(block(x, y) for x, y in spots), *remote], "b"),
        "pois": layer(shapely.points(spots), "p", category=rng.choice([HOME, SCHOOL, SHOP, FOOD], 100).tolist()),
    }
    assert verdicts(spark, keep, town, SEVEN, TileSettings(250, 0)) == oracles.rules(**town, parcels=None, scheme=SEVEN)


def test_a_poi_belongs_to_one_building(spark, keep):
    footprints = [shapely.box(0, 0, 60, 10), shapely.box(40, 0, 160, 10), block(500, 0), block(800, 0), block(810, 0)]
    # The first two overlap, across tiles. The last two touch, and so have no buffer.
    spots = [(50, 5), (50, 5), (150, 5), (500, 30), (900, 0)]
    town = {"buildings": layer(footprints, "b"), "pois": layer(shapely.points(spots), "p", category=[SHOP] * 5)}
    buildings, pois, _ = layers(spark, keep, town)
    evidence = direct_evidence(buildings, pois, None, SEVEN, RuleSettings(), 50, with_voters=True)
    id_of = {row.key: row.id for row in buildings.select("key", "id").union(pois.select("key", "id")).collect()}
    pairs = sorted((id_of[row.key], id_of[row.node]) for row in poi_buildings(evidence).collect())
    assert pairs == [("p000", "b000"), ("p001", "b000"), ("p002", "b001"), ("p003", "b002")]


def test_sedona_joins_the_layers(spark):
    bounds = "west double, south double, east double, north double"
    rows = spark.createDataFrame(
        [], f"key long, node long, id string, kind string, x double, y double, area double, geometry binary, {bounds}"
    )
    evidence = direct_evidence(rows, rows, rows, SEVEN, RuleSettings(), 50)
    seed = (1, 0, 5.0, 5.0, 1.0, "type_ratio", 0, 1.0, "a", None, None)
    undecided = (2, 0, 9.0, 9.0, 1.0, None, None, None, None, block(9, 9).wkb, None)
    for step in (evidence, by_area_ratio(spark.createDataFrame([seed, undecided], evidence.schema), 50)):
        plan = step._jdf.queryExecution().executedPlan().toString()
        assert "BroadcastIndexJoin" in plan
        assert not re.search("NestedLoop|Cartesian", plan), plan


@pytest.mark.parametrize("seed", range(12))
def test_thiessen_cells_tile_the_frame_and_hold_what_is_nearest(seed):
    rng = np.random.default_rng(seed)
    seeds = np.unique(rng.integers(1, [10, 2 if seed % 3 == 0 else 10], (seed * 5 + 1, 2)), axis=0) * 10.0
    cells = thiessen.cells(seeds, np.array([1, 1, 99, 99]))
    assert shapely.area(cells).sum() == pytest.approx(100 * 100)
    probes = rng.uniform(0, 100, (200, 2))
    nearest = np.linalg.norm(probes[:, None] - seeds, axis=2).argmin(axis=1)
    assert shapely.intersects_xy(cells[nearest], probes).all()


def test_pieces_tile_a_polygon_of_many_vertices():
    ring = shapely.Point(0, 0).buffer(500, quad_segs=300) - shapely.Point(90, 0).buffer(300, quad_segs=200)
    polygons = np.array([shapely.box(0, 0, 1, 1), ring])
    pieces, owners = pieces_of(polygons)
    assert shapely.get_num_coordinates(pieces).max() <= MAX_VERTICES
    assert np.bincount(owners, shapely.area(pieces)) == pytest.approx(shapely.area(polygons), rel=1e-12)
    assert shapely.symmetric_difference(shapely.union_all(pieces[owners == 1]), ring).area < 1e-6
