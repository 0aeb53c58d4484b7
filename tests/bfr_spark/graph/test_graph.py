import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from bfr_core.contracts.features import POI_COUNTS
from bfr_core.settings import GraphSettings, NameSettings, Settings, TileSettings
from bfr_core.store.storage import Location
from bfr_core.taxonomy.schemes import SEVEN
from bfr_spark.graph import second_pass
from bfr_spark.graph.edges import remaining_edges
from bfr_spark.graph.stage import build_graph, write_graph
from bfr_spark.pois.stage import type_pois
from tests.support import oracles
from tests.support.frames import ingested
from tests.support.towns import ORIGIN, block, layer, random_town

NANJING = Settings(method="nanjing")


def typed(spark, keep, pois):
    return keep(type_pois(ingested(spark, "pois", pois, keep), None, SEVEN, NameSettings(), keep))


def in_pandas(nodes, edges):
    return nodes.toPandas().set_index("id").sort_index(), edges.toPandas().set_index(["source", "target"]).sort_index()


def written(folder, table, *keys):
    return pd.read_parquet(folder / table).sort_values(list(keys), ignore_index=True)


def test_features_and_edges_match_the_oracle_whatever_the_tiles_and_the_order(spark, keep):
    town = random_town(3)
    layers = ingested(spark, "buildings", town["buildings"], keep), typed(spark, keep, town["pois"])
    nodes, edges = in_pandas(*build_graph(*layers, None, None, replace(NANJING, tiles=TileSettings(80, 0)), keep))
    reordered = (rows.orderBy(rows["x"].desc()) for rows in layers)
    same_nodes, same_edges = in_pandas(*build_graph(*reordered, None, None, NANJING, keep))
    pd.testing.assert_frame_equal(nodes.drop(columns="tile"), same_nodes.drop(columns="tile"), check_exact=True)
    pd.testing.assert_series_equal(edges["length"], same_edges["length"], check_exact=True)
    tile_of = nodes.set_index("node")["tile"]
    assert edges[["tile", "target_tile"]].to_numpy().tolist() == [[tile_of[a], tile_of[b]] for a, b in edges.index]

    for b in town["buildings"].itertuples():
        longer, shorter, angle = oracles.rectangle(shapely.transform(b.geometry, lambda xy: xy.round(6)))
        expected = {
            "height": b.height if b.height > 0 else b.floors * 3,
            "radius": shapely.minimum_bounding_radius(b.geometry),
            "orientation": angle,
            "rectangle_area": longer * shorter,
            "compactness": oracles.compactness(b.geometry),
            "density": oracles.density(town["buildings"], b.geometry),
            "shape": longer / (2 * math.sqrt(math.pi * b.geometry.area)),
        }
        assert nodes.loc[b.id, list(expected)].to_dict() == pytest.approx(expected, rel=1e-5, nan_ok=True)

    counts = {(b, kind): n for kind, name in POI_COUNTS.items() for b, n in nodes[name].items() if n > 0}
    assert counts == oracles.poi_counts(town["buildings"], town["pois"])
    farm = nodes.index[-1]
    assert nodes.loc[farm, "density"] == pytest.approx(100 / (math.pi * 100**2))
    assert nodes.index[nodes["poi_shop"].isna()].tolist() == [farm]  # which the POIs do not reach


def test_a_poi_goes_to_the_smaller_footprint_then_the_lowest_id_and_a_defaulted_gate_to_none(spark, keep, tmp_path):
    shapes = [block(0, 0, 20, 10), block(0, 20), block(100, 0), block(100, 20), block(200, 0), block(300, 0)]
    places = shapely.points([(0, 10), (100, 10), (215, 0), (315.01, 0), (300, 0)])
    pois = typed(spark, keep, layer(places, "p", category=["050100"] * 4 + ["991400"], name=[None] * 4 + ["东门"]))
    buildings = ingested(spark, "buildings", layer(shapes, "b"), keep)
    # Each footprint is alone in its tile, and no wider reach brings its rival into the window.
    settings = replace(NANJING, tiles=TileSettings(10, 0), graph=GraphSettings(density_radius=1))
    write_graph(Location.of(str(tmp_path / "graph")), buildings, pois, None, None, settings)

    nodes = written(tmp_path / "graph", "nodes", "id")
    assert nodes["poi_food"].tolist() == nodes[list(POI_COUNTS.values())].sum(axis=1).tolist() == [0, 1, 1, 0, 1, 0]
    counted = written(tmp_path / "graph", "poi_buildings", "key").merge(pois.toPandas()[["key", "x"]]).sort_values("x")
    assert (counted["x"] - ORIGIN[0]).tolist() == [0, 100, 215]
    assert counted["node"].tolist() == nodes["node"][[1, 2, 4]].tolist()


def test_new_pois_on_an_earlier_graph_give_what_a_fresh_run_does(spark, keep, tmp_path):
    town = random_town(4)
    buildings, parcels = (ingested(spark, name, town[name], keep) for name in ("buildings", "parcels"))
    pois = typed(spark, keep, town["pois"].assign(name="第一医院"))
    first, fresh, updated = (Location.of(str(tmp_path / name)) for name in ("first", "fresh", "updated"))
    settings = Settings(tiles=TileSettings(500))
    write_graph(first, buildings, None, parcels, None, settings)
    summary = write_graph(fresh, buildings, pois, parcels, None, settings)
    assert write_graph(updated, buildings, pois, parcels, None, settings, earlier=first) == summary

    assert not (first / "poi_buildings").exists()
    assert written(tmp_path / "first", "nodes", "node")[["poi_food", "poi_count_300"]].isna().all(axis=None)
    for table, *keys in (("nodes", "node"), ("edges", "source", "target"), ("poi_buildings", "key")):
        expected = written(tmp_path / "fresh", table, *keys)
        pd.testing.assert_frame_equal(written(tmp_path / "updated", table, *keys), expected, check_exact=True)
    for folder in (fresh / "nodes", fresh / "edges", updated / "nodes"):
        assert len({file.parent for file in folder.files()}) == len(folder.files()) > 3  # one file for each tile


def test_buildings_that_share_a_centroid_all_have_neighbours(spark, keep):
    shapes = [block(0, 0), block(0, 0, 20, 20), block(0, 0, 4, 4), block(30, 40), block(60, 80)]
    buildings = ingested(spark, "buildings", layer(shapes, "b"), keep)
    number = {row.node: int(row.id[1:]) for row in buildings.collect()}
    settings = replace(NANJING, tiles=TileSettings(25, 5), graph=GraphSettings(density_radius=1))
    edges = build_graph(buildings, None, None, None, settings, keep)[1].collect()
    one_way = [(0, 1, 0), (0, 2, 0), (0, 3, 50), (1, 3, 50), (2, 3, 50), (3, 4, 50)]
    actual = sorted((number[edge.source], number[edge.target], edge.length) for edge in edges)
    assert np.array(actual) == pytest.approx(np.array(sorted(one_way + [(b, a, length) for a, b, length in one_way])))


def test_rounds_of_larger_tiles_write_the_edges_that_one_task_does(spark, keep, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    hamlets = rng.uniform(-9000, 9000, (6, 1, 2)) + rng.normal(0, 200, (6, 40, 2))
    buildings = ingested(spark, "buildings", layer([block(x, y) for x, y in hamlets.reshape(-1, 2)], "b"), keep)
    settings = Settings()
    summary = write_graph(Location.of(str(tmp_path / "one")), buildings, None, None, None, settings)

    last_rows = spark.sparkContext.accumulator(0)

    def finish(remainder, with_context):
        last_rows.add(len(remainder))
        return remaining_edges(remainder, with_context)

    monkeypatch.setattr(second_pass, "ROWS_FOR_ONE_TASK", 120)
    monkeypatch.setattr(second_pass, "remaining_edges", finish)
    write_graph(Location.of(str(tmp_path / "rounds")), buildings, None, None, None, settings)
    assert 0 < last_rows.value <= 120
    in_rounds, in_one = (written(tmp_path / name, "edges", "source", "target") for name in ("rounds", "one"))
    pd.testing.assert_frame_equal(in_rounds, in_one, check_exact=True)
    assert summary == {"nodes": 240, "edges": len(in_one)}
    assert sorted(path.name for path in (tmp_path / "rounds").iterdir()) == ["edges", "nodes"]
