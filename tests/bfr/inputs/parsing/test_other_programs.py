"""Tables as ogr2ogr, OSMnx, DuckDB and GeoPandas save OpenStreetMap's, Overture's and Foursquare's data."""

import pyarrow as pa
import pytest
import shapely

from bfr.inputs.parsing.osm_tags import tag_values
from bfr_core.parsing.records import category_text, primary_text
from tests.support.surveys import read, surveyed
from tests.support.towns import block, layer, save

THREE = shapely.points([(0, 0), (50, 0), (100, 0)])
BLOCKS = [block(50 * i, 0) for i in range(4)]


def column(*cells, kind=None):
    return pa.chunked_array([pa.array(cells, kind)])


def rows_read(tmp_path, name, shapes, **columns):
    rows = layer(shapes, "x", **columns)
    return read(name, save(tmp_path, rows=rows)["rows"])


@pytest.mark.parametrize(
    "cell",
    [
        """{'primary': "Zé's, Bar", 'common': None}""",
        """{"common": null, "primary": "Z\\u00e9's, Bar"}""",
        """{'primary': Zé's, Bar, 'common': NULL}""",
        """{'alternate': array(['a', 'b'], dtype=object), 'primary': 'Zé\\'s, Bar'}""",
    ],
)
def test_a_record_that_was_saved_as_text(cell):
    cells = column(cell, "{'primary': None}", "[Bar]", None)
    assert primary_text(cells).to_pylist() == ["Zé's, Bar", None, "[Bar]", None]


@pytest.mark.parametrize(
    "cell", [["a b", "c"], "['a b', 'c']", '["a b","c"]', "['a b' 'c']", "[a b, c]", '{"a b",c}', "(2:a b,c)"]
)
def test_a_list_of_categories_in_any_notation(cell):
    assert category_text(column(cell, None)).to_pylist() == ["a b|c", None]


@pytest.mark.parametrize(
    "tags",
    [
        column('"old_name"=>"x","name"=>"A \\"B\\""', '"shop"=>"name"'),
        column('{"name": "A \\"B\\""}', None),
        column("""{'name': 'A "B"'}""", "{}"),
        column([("name", 'A "B"')], [], kind=pa.map_(pa.string(), pa.string())),
    ],
)
def test_a_tag_out_of_a_column_of_all_tags(tags):
    assert tag_values(tags, "name").to_pylist() == ['A "B"', None]


def test_other_tags_give_the_category_beside_the_keys_that_have_a_column(tmp_path):
    tags = ['"amenity"=>"school"', '"shop"=>"bakery","wheelchair"=>"yes"', None]
    rows = rows_read(tmp_path, "pois", THREE, other_tags=tags, tourism=[None, None, "hotel"])
    assert rows["kind"].tolist() == ["school", "shop", "hotel"]


def test_other_tags_give_the_floors(tmp_path):
    rows = rows_read(tmp_path, "buildings", BLOCKS[:2], other_tags=['"building:levels"=>"4"', None])
    assert rows["floors"].fillna(0).tolist() == [4, 0]


def test_a_nearly_empty_column_is_not_the_category(tmp_path):
    columns = {"type": [None, None, "restaurant"], "amenity": ["school", None, "cafe"], "shop": [None, "bakery", None]}
    assert rows_read(tmp_path, "pois", THREE, **columns)["kind"].tolist() == ["school", "shop", "food"]


def test_a_road_of_several_classes(tmp_path):
    lines = shapely.boundary(BLOCKS[:2])
    roads = layer(lines, "r", highway=["['primary', 'secondary']", "residential"])
    with surveyed(**save(tmp_path, buildings=layer(BLOCKS, "b"), roads=roads)) as inputs:
        assert next(inputs.layers["roads"].read("kind"))["kind"].to_pylist() == ["main_road", "street"]


def test_a_way_keeps_its_id_beside_a_relations(tmp_path):
    rows = layer(BLOCKS[:2], "b", osm_id=[None, "77"], osm_way_id=["9001", None]).drop(columns="id")
    assert read("buildings", save(tmp_path, rows=rows)["rows"])["id"].tolist() == ["9001", "77"]


def test_overtures_parts_and_cellars_are_ruled_out(tmp_path):
    columns = {"is_underground": [False, True, False, None], "building_id": [None, None, "x000", None]}
    rows = rows_read(tmp_path, "buildings", BLOCKS, **columns)
    assert rows["reason"].tolist() == [None, "underground", "part of a building", None]


def test_closed_places_are_ruled_out_and_the_basic_category_stands_in_for_a_new_one(tmp_path):
    rows = rows_read(
        tmp_path,
        "pois",
        THREE,
        taxonomy=[{"primary": "a_kind_of_next_year"}, {"primary": "hotel"}, {"primary": "hotel"}],
        basic_category="restaurant",
        operating_status=["open", "temporarily_closed", "permanently_closed"],
    )
    assert rows[["kind", "reason"]].to_numpy().tolist()[:2] == [["food", None], ["hotel", None]]
    assert rows["reason"][2] == "closed for good"


@pytest.mark.parametrize("confidence", [[0.2, 0.5, None], ["0,2", "0.5", ""]])
@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"names": [{"primary": "Astra"}] * 3, "categories": [{"primary": "hotel"}] * 3}, "unlikely to exist"),
        ({"basic_category": "hotel", "operating_status": "open"}, "unlikely to exist"),
        ({"categories": "hotel"}, None),
    ],
)
def test_a_low_confidence_rules_out_only_a_place_of_overtures(tmp_path, confidence, columns, reason):
    rows = rows_read(tmp_path, "pois", THREE, confidence=confidence, **columns)
    assert rows["reason"].tolist() == [reason, None, None]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("building", {"building": ["yes", "House", "church", "construction"]}),
        ("type", {"type": ["yes", "house", "church", None]}),
        ("subtype", {"subtype": [None, "residential", "religious", None], "is_underground": False}),
    ],
)
def test_a_column_of_building_tags_gives_labels_in_the_scheme(tmp_path, name, columns):
    with surveyed(**save(tmp_path, buildings=layer(BLOCKS, "b", **columns)), labels_column=name) as inputs:
        assert inputs.scheme.name == "six"
        assert inputs.labels.rows[["id", "label"]].to_numpy().tolist() == [
            ["b001", "residential"],
            ["b002", "communal"],
        ]


def test_yes_is_a_class_among_a_users_own(tmp_path):
    buildings = layer(BLOCKS, "b", vacant=["yes", "no", "no", "yes"])
    with surveyed(**save(tmp_path, buildings=buildings), labels_column="vacant") as inputs:
        assert inputs.scheme.classes == ("no", "yes")
