"""The labels that come with an Overture release."""

import pytest

from bfr_core.errors import InputError
from tests.support.surveys import surveyed
from tests.support.towns import block, layer, save

KINDS = [
    ("house", "residential", "residential"),
    ("garage", "residential", "auxiliary"),
    (None, "education", "educational"),
    ("bunker", "military", "communal"),
    ("bridge_structure", None, None),
    ("a_class_of_next_year", "a_subtype_of_next_year", None),
    (None, None, None),
]


def release(tmp_path, kinds):
    columns = {"class": [kind[0] for kind in kinds], "subtype": [kind[1] for kind in kinds], "has_parts": False}
    folder = tmp_path / "release/theme=buildings/type=building"
    folder.mkdir(parents=True)
    layer([block(30 * i, 0) for i in range(len(kinds))], "b", **columns).to_crs(4326).to_parquet(folder / "0.parquet")
    return save(tmp_path, boundary=layer([block(0, 0, 900, 900)], "z")) | {"overture": tmp_path / "release"}


def labels_of(**options):
    with surveyed(buildings=None, **options) as inputs:
        return inputs.labels and inputs.labels.rows.set_index("id")["label"].to_dict()


def test_a_class_gives_the_label_or_else_its_subtype(tmp_path):
    expected = {f"b{i:03}": label for i, (*_, label) in enumerate(KINDS) if label}
    assert labels_of(**release(tmp_path, KINDS)) == expected


def test_a_class_that_the_scheme_leaves_out_does_not_fall_back(tmp_path):
    assert labels_of(**release(tmp_path, KINDS[:2]), scheme="four") == {"b000": "residential", "b001": "other"}


def test_a_release_need_hold_no_label_but_a_named_column_must(tmp_path):
    options = release(tmp_path, KINDS[-1:] * 3)
    assert labels_of(**options) is None
    with pytest.raises(InputError, match="holds no label"):
        labels_of(**options, labels_column="class")


def test_the_users_labels_replace_them_and_a_sheet_adds_to_them(tmp_path):
    options = release(tmp_path, KINDS[:2])
    assert labels_of(**options, **save(tmp_path, labels={"b001": "industrial"})) == {"b001": "industrial"}
    (tmp_path / "sheet.csv").write_text("id,predicted,label,wgs84_lon,wgs84_lat\nb001,,industrial,,")
    assert labels_of(**options, labels=tmp_path / "sheet.csv") == {"b000": "residential", "b001": "industrial"}
