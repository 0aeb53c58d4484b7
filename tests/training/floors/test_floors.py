from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from bfr_core.contracts.features import CONTEXT_COLUMNS, CONTEXT_TEXTS
from bfr_core.contracts.model_file import ModelFile, shipped_model
from bfr_core.errors import InputError
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage
from bfr_training.data.graph_tables import GraphTables
from bfr_training.floors import validation
from bfr_training.floors.estimation import Estimator
from bfr_training.floors.footprints import NODE_COLUMNS
from bfr_training.floors.known import Known
from bfr_training.floors.mixture import Mixture
from bfr_training.floors.model import FloorsModel
from bfr_training.floors.pretraining import Teacher, pretrained_floors
from bfr_training.job import run_job


class Estates:
    """Squares of 200 m, each with its own number of floors, and sheds of one floor among the blocks."""

    def __init__(self, folder, seed=0, tile_size=400):
        rng = np.random.default_rng(seed)
        xy = rng.uniform(0, 800, (1200, 2))
        is_shed = rng.random(len(xy)) < 0.25
        width = np.where(is_shed, 4, 13) * rng.uniform(0.9, 1.1, len(xy))
        floors = np.where(is_shed, 1, rng.choice([3.0, 5, 9], (4, 4))[tuple((xy // 200).astype(int).T)])
        shape = {"width": width, "length": 3 * width, "area": 3 * width**2, "perimeter": 8 * width}
        nodes = pd.DataFrame({"node": rng.choice(2**62, len(xy), replace=False), "x": xy[:, 0], "y": xy[:, 1], **shape})
        self.rows = nodes[["node", "area"]].assign(floors=floors).sort_values("node", ignore_index=True)
        table = pa.table(nodes.reindex(columns=[*CONTEXT_COLUMNS, "node", "x", "y", "compactness"]))
        extra = {name: pa.nulls(len(xy), pa.string()) for name in CONTEXT_TEXTS}
        extra |= {"orientation": np.zeros(len(xy)), "parcel_key": pa.nulls(len(xy), pa.int64())}
        extra |= {"tile": [f"x{x}y{y}" for x, y in (xy // tile_size).astype(int)]}
        pq.write_to_dataset(
            pa.table(dict(zip(table.column_names, table, strict=True)) | extra), folder / "nodes", ["tile"]
        )
        self.graph = GraphTables(Location.of(str(folder)))

    def known(self, count, **columns):
        return Known.from_rows(ingested(self.rows[:count].assign(**columns)))

    def estimates(self, known, model):
        estimator = Estimator(self.graph, known, model, 3.0)
        tiles = pa.concat_tables(map(estimator.tile, self.graph.tiles))
        return tiles.sort_by("node").to_pandas(), estimator.summary()


def ingested(rows):
    defaults = {"floors": np.nan, "height": np.nan, "area": 100.0, "duplicate_of": None, "context": False}
    return pa.table(rows.assign(**{name: value for name, value in defaults.items() if name not in rows}))


@pytest.fixture(scope="module")
def estates(tmp_path_factory):
    return Estates(tmp_path_factory.mktemp("estates"))


@pytest.fixture(scope="module")
def shipped():
    return FloorsModel.from_arrays(ModelFile.load(shipped_model()).floors)


def test_known_floors_stand_and_teach_the_rest_and_the_score_foretells_the_error(estates, shipped):
    floors, summary = estates.estimates(estates.known(400), shipped)
    true = estates.rows["floors"]
    assert floors[:400].drop(columns="node").eq(true[:400], axis=0).all(axis=None)
    assert ((floors["low"] >= 1) & floors["estimate"].between(floors["low"], floors["high"])).all()

    error, score = (floors["estimate"] - true)[400:].abs().mean(), summary["held_out"]
    assert error < 0.7 < 1.5 < score["median_baseline"]
    assert score["mean_absolute_error"] == pytest.approx(error, abs=0.25)
    assert true.between(floors["low"], floors["high"])[400:].mean() > 0.75
    assert floors["mean"][400:].sum() == pytest.approx(true[400:].sum(), rel=0.05)


def test_with_nothing_known_a_shed_is_lower_than_a_block_and_the_citys_level_is_in_doubt(estates, shipped):
    floors, summary = estates.estimates(estates.known(0), shipped)
    is_shed = estates.rows["floors"] == 1
    assert floors["mean"][is_shed].mean() + 0.5 < floors["mean"][~is_shed].mean()
    assert summary["held_out"] is None
    assert summary["errors"]["correlation_city"] == validation.CITY_CORRELATION


def test_heights_teach_too_but_give_no_score(estates, shipped):
    known = estates.known(400, height=lambda rows: 3.1 * rows["floors"] + 0.5, floors=np.nan)
    floors, summary = estates.estimates(known, shipped)
    errors = (floors["estimate"] - estates.rows["floors"]).abs()
    assert errors[:400].max() == 0
    assert errors[400:].mean() < 0.7
    assert summary["held_out"] is None


def test_without_a_pretrained_model_the_citys_trend_answers(estates):
    score = estates.estimates(estates.known(400), None)[1]["held_out"]
    assert score["mean_absolute_error"] < 0.75 * score["median_baseline"]


def test_a_buildings_own_floors_and_height_do_not_reach_its_held_out_prediction(estates, shipped):
    assert not [name for name in NODE_COLUMNS if "height" in name]

    def held_out(first_floors):
        # The second hundred have only a height, which the pairs convert, the first building among them.
        floors = np.r_[first_floors, estates.rows["floors"][1:100], np.full(100, np.nan)]
        known = estates.known(200, floors=floors, height=np.where(np.arange(200) % 5, 20, 40))

        return Estimator(estates.graph, known, shipped, 3.0).held_out.predicted.centres

    low, high = held_out(1), held_out(60)
    assert torch.equal(low[0], high[0])
    assert not torch.equal(low[-1], high[-1])


def test_tiles_are_invisible(estates, shipped, tmp_path):
    whole = Estates(tmp_path, tile_size=1000)
    tiled, untiled = (town.estimates(town.known(100), shipped)[0] for town in (estates, whole))
    pd.testing.assert_frame_equal(tiled, untiled, rtol=1e-3)


def test_past_the_cap_every_known_floor_stands_and_still_teaches_its_neighbours(estates, shipped, monkeypatch):
    def error(floors):
        return (floors["estimate"] - estates.rows["floors"])[600:].abs().mean()

    whole, only_sample = (estates.estimates(estates.known(count), shipped)[0] for count in (600, 50))
    monkeypatch.setattr("bfr_training.floors.estimation.MAX_SHOWN", 12)  # these nodes are low, so that draws about 50
    floors, summary = estates.estimates(estates.known(600), shipped)
    assert 20 < summary["held_out"]["count"] < 100 < summary["known"] == 600
    assert floors[:600].equals(whole[:600])
    assert error(floors) < error(whole) + 0.15 < error(only_sample) - 0.2


def test_past_the_cap_a_buildings_own_floors_do_not_reach_its_held_out_prediction(estates, shipped, monkeypatch):
    monkeypatch.setattr("bfr_training.floors.estimation.MAX_SHOWN", 25)
    low, high = (
        Estimator(estates.graph, known, shipped, 3.0).held_out.predicted.centres
        for known in (estates.known(600, floors=np.r_[first, estates.rows["floors"][1:600]]) for first in (1, 60))
    )
    assert torch.equal(low[0], high[0])
    assert not torch.equal(low[-1], high[-1])


def test_a_sure_garage_has_one_floor_whatever_its_outline(estates, shipped):
    estimator, tile = Estimator(estates.graph, estates.known(400), shipped, 3.0), estates.graph.tiles[0]
    by_outline = estimator.tile(tile).to_pandas()
    is_known = by_outline["node"].isin(estates.rows["node"][:400])
    is_garage = by_outline.index % 2 == 0
    verdicts = by_outline[["node"]].assign(fine_type=np.where(is_garage, "auxiliary", "house"), confidence=1.0)
    floors = estimator.tile(tile, pa.table(verdicts)).to_pandas()["estimate"]
    assert floors.tolist() == by_outline["estimate"].where(is_known | ~is_garage, 1).tolist()


def test_twins_are_one_building_and_the_row_that_stands_for_them_wins():
    rows = pd.DataFrame({"node": [2, 2, 1, 1], "floors": [3, 8, np.nan, 5], "duplicate_of": [None, "b", None, "a"]})
    known = Known.from_rows(ingested(rows))
    assert (known.nodes.tolist(), known.floors.tolist()) == ([1, 2], [5, 3])


def test_a_mixture_agrees_with_draws_from_it():
    weights, centres, scales = [0.7, 0.3], np.log([2, 12]), [0.1, 0.15]
    rng = np.random.default_rng(0)
    component = rng.choice(2, 200_000, p=weights)
    draws = np.exp(rng.logistic(centres[component], np.take(scales, component)))
    mixture = Mixture(*(torch.tensor(np.array([part]), dtype=torch.float32) for part in (weights, centres, scales)))
    low, high = np.quantile(draws, [0.1, 0.9])
    assert mixture.median() == np.median(draws.round())
    assert mixture.interval(0.1) == (np.ceil(low), np.floor(high))
    assert mixture.mean().item() == pytest.approx(draws.round().mean(), rel=0.02)


def test_the_correlation_of_neighbours_errors_is_recovered():
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 10_000, (8_000, 2))
    errors = 2 * (
        0.4**0.5 * rng.normal(size=(20, 20))[tuple((xy // 500).astype(int).T)] + 0.6**0.5 * rng.normal(size=len(xy))
    )
    expected = {"scale": 2, "correlation_city": 0, "correlation_500m": 0.4, "correlation_100m": 0.4}
    assert validation.error_structure(errors, xy, len(xy), 0) == pytest.approx(expected, abs=0.06)


def test_a_pretrained_model_survives_its_arrays_and_helps_in_another_town(estates, tmp_path):
    towns = [Estates(tmp_path / str(seed), seed, tile_size=1000) for seed in (1, 2)]
    arrays = pretrained_floors([Teacher.read(town.graph, town.known(400), 3.0) for town in towns], 0, 0.1).arrays()
    score = estates.estimates(estates.known(300), FloorsModel.from_arrays(arrays))[1]["held_out"]
    assert score["mean_absolute_error"] < 0.5 * score["median_baseline"]
    del arrays["network.pair.weight"]
    with pytest.raises(InputError, match="damaged"):
        FloorsModel.from_arrays(arrays)


def test_a_model_without_floors_gets_the_shipped_ones_and_their_credit(home, model):
    layers, floors = Stage(home.work / "ingest"), home.truth.map({"residential": 2.0}).fillna(6)[:300]
    (layers / "buildings" / "0.parquet").write_table(ingested(floors.rename_axis("node").reset_index(name="floors")))
    run_job(job := replace(home.job(home.labels[:0], "best", model=model, adapt=False), layers=layers))
    assert sorted(pd.read_parquet((job.output / "floors").path)["node"]) == sorted(home.truth.index)
    assert job.output.summary["floors"]["held_out"]["mean_absolute_error"] < 0.5
    assert job.output.summary["credits"] == ["© OpenStreetMap contributors"]
