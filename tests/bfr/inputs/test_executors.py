"""Executors read a large Parquet layer through the same checks as the driver does."""

from functools import partial

import pyarrow as pa
import pytest

from bfr import InputError
from bfr.config import load_settings
from bfr.inputs.layer import Executors
from bfr.inputs.survey import survey
from bfr_core.store.storage import Location
from bfr_spark.platform.tasks import on_executors
from tests.support.overture import town_box, write_release
from tests.support.surveys import surveyed
from tests.support.towns import random_town


@pytest.fixture
def on_spark(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("bfr.inputs.formats.row_groups.TASK_ROWS", 150)
    executors = Executors(Location.of(str(tmp_path / "shared")), partial(on_executors, spark))
    return lambda **options: survey(
        load_settings(None, options | {"driver_rows": 100}), start_executors=lambda *_: executors
    )


def everything(layer):
    given = (layer.spool / "given").dataset().to_table().to_pylist() if layer.name in ("buildings", "pois") else []
    counts = layer.rows, layer.unread, +layer.missing, +layer.unreadable, layer.ruled_out, layer.cells
    sizes = layer.sizes.rows, len(layer.sizes.heights) and layer.sizes.heights.quantile(0.3)
    return pa.concat_tables(layer.batches()).to_pylist(), given, counts, sizes, sorted(layer.categories())


def test_they_give_what_the_driver_gives(on_spark, tmp_path):
    west, south, east, north = map(float, town_box().split(","))
    options = {"overture": str(write_release(Location.of(str(tmp_path / "release"))))}
    options["boundary"] = [west + 0.2, south, east + 0.8, north]  # four of the towns, in two files
    with surveyed(**options) as by_driver, on_spark(**options) as by_executors:
        assert len(by_executors.layers["buildings"].first_rows) > 2
        assert by_executors.layers["buildings"].spool.parent.name == "shared"
        assert by_executors.layers["roads"].spool.parent.name != "shared"
        for name, layer in by_driver.layers.items():
            assert everything(by_executors.layers[name]) == everything(layer)
        assert (by_executors.notes, by_executors.labels.counts) == (by_driver.notes, by_driver.labels.counts)


def test_a_fault_that_they_meet_is_one_line(on_spark, tmp_path):
    for name in "abcdefghijklm":
        random_town(0)["buildings"].to_parquet(tmp_path / f"{name}.parquet")
    content = (last := tmp_path / "m.parquet").read_bytes()
    last.write_bytes(content[:4] + bytes(200) + content[204:])
    with pytest.raises(InputError, match=r"\A[^\n]*m.parquet is damaged[^\n]*\Z"), on_spark(buildings=tmp_path):
        pass
