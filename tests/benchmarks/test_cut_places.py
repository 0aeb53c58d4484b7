import importlib

import geopandas as gpd
import osmium
import pandas as pd
import pytest
from osmium.osm.mutable import Node, Way

from tests.support.paths import ROOT

AREAS = {  # by thousandths of a degree east of 10° E, each 84 m
    1: {"building": "house", "building:levels": "2"},
    2: {"building": "school", "amenity": "school", "name": "Escola"},
    3: {"building": "yes", "height": "3 m"},
    4: {"amenity": "hospital"},
    11: {"building": "commercial"},
    12: {"building": "church"},
    16: {"building": "retail", "shop": "bakery"},  # between the districts, 300 m from the first
    60: {"building": "hotel", "tourism": "hotel"},  # far from both
    100: {"building": "residential"},
}
PLACES = """name,west,south,east,north
town,10.0010,41.0000,10.0122,41.0002
town,10.1000,41.0000,10.1002,41.0002
elsewhere,20.0000,41.0000,20.0100,41.0100
"""


@pytest.fixture
def cut_places(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    module = importlib.import_module("cut_places")
    (tmp_path / "places.csv").write_text(PLACES)
    monkeypatch.setattr(module, "PLACES", tmp_path / "places.csv")
    return module.cut_places


def write_extract(file, numbers):
    with osmium.SimpleWriter(file) as writer:
        for i in numbers:
            for corner, (x, y) in enumerate([(0, 0), (2, 0), (2, 2), (0, 2)]):
                writer.add_node(Node(id=10 * i + corner, location=(10 + i / 1e3 + x / 1e4, 41 + y / 1e4)))
        for i in numbers:
            writer.add_way(Way(id=i, nodes=[10 * i + corner for corner in (0, 1, 2, 3, 0)], tags=AREAS[i]))
        writer.add_way(Way(id=999, nodes=[30, 40], tags={"highway": "primary"}))
    return file


def test_a_place_is_cut_once_from_the_extracts_that_together_cover_it(cut_places, tmp_path):
    west = write_extract(tmp_path / "west.osm.pbf", [1, 2, 3, 4])
    east = write_extract(tmp_path / "east.osm.pbf", list(AREAS)[2:])
    assert cut_places([west], tmp_path / "data") == ["town", "elsewhere"]
    assert cut_places([west, east], tmp_path / "data") == ["elsewhere"]
    assert cut_places([], tmp_path / "data") == ["elsewhere"]

    town = tmp_path / "data/world/town"
    buildings = gpd.read_parquet(town / "buildings.parquet")
    assert list(buildings) == ["id", "name", "height", "floors", "geometry"]
    assert buildings["id"].tolist() == ["w1", "w2", "w3", "w11", "w12", "w100"]
    assert buildings[["height", "floors"]].sum().tolist() == [3, 2]
    context = {layer: gpd.read_parquet(town / f"{layer}.parquet") for layer in ("pois", "parcels", "roads")}
    assert {layer: rows["category"].tolist() for layer, rows in context.items()} == {
        "pois": ["amenity=school", "shop=bakery"],
        "parcels": ["amenity=hospital"],
        "roads": ["primary"],
    }
    assert context["pois"].geometry[0].within(buildings.geometry[1])
    assert set(context["pois"].geom_type) == {"Point"}

    truth = pd.read_parquet(town / "truth.parquet").set_index("id")
    assert truth.fillna("").T.to_dict("list") == {
        "w1": ["residential", "residence", "house"],
        "w2": ["educational", "school", "school"],
        "w11": ["commercial", "", ""],
        "w12": ["communal", "", "worship"],
        "w100": ["residential", "residence", ""],
    }
    labels = {kind: pd.read_csv(town / f"labels_{kind}.csv") for kind in ("scattered", "blocks", "patchy")}
    assert all(rows["label"].tolist() == truth["six"][rows["id"]].tolist() for rows in labels.values())
    assert len(labels["scattered"]) == 1
    assert labels["blocks"]["id"].tolist() in (["w1", "w2"], ["w11", "w12"], ["w100"])
