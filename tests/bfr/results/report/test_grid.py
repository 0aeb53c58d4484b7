"""The squares of a region's map, against a plain count."""

import gzip
from base64 import b64decode
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

from bfr.publish.covering import with_covering
from bfr.results.report.grid import ORIGIN, grid
from bfr.results.totals import NO_TYPE
from bfr_core.store.storage import Location


def unpacked(packed):
    planes = np.frombuffer(gzip.decompress(b64decode(packed["packed"])), np.uint8).reshape(packed["width"], -1)
    zigzag = 256 ** np.arange(len(planes)) @ planes
    return (zigzag >> 1) ^ -(zigzag & 1)


@pytest.mark.parametrize("covering", [None, "bbox"])
def test_squares_grow_until_they_are_few_and_hold_every_building_once(tmp_path, monkeypatch, covering):
    monkeypatch.setattr("bfr.results.report.grid.MAX_CELLS", 30)
    rng, folder = np.random.default_rng(0), Location.of(str(tmp_path))
    x, y = np.sort(rng.uniform(-4000, 4000, 900)), rng.uniform(0, 6000, 900)
    rows = pd.DataFrame({"type": rng.choice(["home", "shop", None], 900), "source": "model"})
    rows = rows.assign(confidence=rng.random(900), duplicate_of=rng.choice([None, None, "a"], 900))
    table = pa.table(rows.assign(geometry=shapely.to_wkb(shapely.box(x, y, x + 9, y + 9))))
    table = table.replace_schema_metadata({"geo": '{"columns": {"geometry": {}}}'})
    for first in range(0, 900, 100):
        part = table.slice(first, 100)
        (folder / f"{first:03}.parquet").write_table(with_covering(part) if covering else part)
    counts = {"type": dict.fromkeys(["shop", "", "home"]), "source": {"model": 1}, "covering": covering}
    squares = grid(SimpleNamespace(record={"results": {"buildings": counts}}, table=lambda _: folder), lambda xy: xy)

    size = 2000  # the first of 250, 500 and so on at which 30 squares cover 8 by 6 km
    placed = rows.fillna({"type": ""}).assign(column=(x - ORIGIN) // size, line=(y - ORIGIN) // size)
    cells, columns = placed[placed["duplicate_of"].isna()].groupby(["column", "line"]), squares["columns"]
    assert unpacked(columns["buildings"]["values"]).tolist() == cells.size().tolist()
    assert unpacked(columns["confidence"]["values"]).tolist() == (100 * cells["confidence"].mean() // 1).tolist()
    types = [columns["type"]["names"][code] for code in unpacked(columns["type"]["values"])]
    assert types == [kinds.mode()[0] or NO_TYPE for _, kinds in cells["type"]]
    corners = unpacked(squares["shapes"]["xy"]).reshape(-1, 2).cumsum(axis=0).reshape(-1, 4, 2).min(axis=1) / 10
    assert corners.tolist() == (ORIGIN + size * np.array(list(cells.groups))).tolist()
