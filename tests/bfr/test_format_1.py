"""Run folders and models of format 1 still work."""

import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

import bfr
from bfr_core.contracts.training_job import TrainingJob
from bfr_core.settings import SPATIAL_LAYERS
from bfr_core.store.storage import Location
from bfr_training.job import run_job
from tests.support.paths import FIXTURES

QUICK = {"training": {"max_steps": 10}, "best": {"effort": 0.05, "networks": 1}}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(FIXTURES / "format_1.zip", folder := tmp_path_factory.mktemp("old"))
    return folder


def test_every_command_opens_the_run_folder(stored, tmp_path):
    run, types = stored / "run", pd.read_parquet(stored / "run/buildings.parquet")["type"]
    bfr.export(run, tmp_path / "city.gpkg")
    assert gpd.read_file(tmp_path / "city.gpkg", layer="buildings")["type"].tolist() == types.tolist()
    assert len(bfr.suggest(run, count=5)) == 5
    sheet = bfr.sample(run, size=20)
    sheet.assign(label=sheet["predicted"]).to_csv(tmp_path / "sheet.csv", index=False)
    assert np.trace(bfr.assess(run, tmp_path / "sheet.csv").confusion_matrix) == len(sheet)
    assert bfr.load_graph(run).num_nodes == len(types)
    assert bfr.compare(run, tmp_path / "studies", **QUICK).set_index("method")["accuracy"]["best"] > 0.6


def test_the_trainer_finishes_a_graph(stored):
    job = TrainingJob.load(Location.of(str(stored / "graph/work")))
    run_job(replace(job, best=replace(job.best, networks=1, effort=0.2, folds=2)))
    assert job.output.summary["held_out"]["accuracy"] > 0.6


def test_its_models_predict_as_they_did_and_can_be_adapted_and_its_folder_run_again(stored, spark, tmp_path):
    layers = {name: stored / f"{name}.parquet" for name in SPATIAL_LAYERS}
    shutil.copytree(stored / "run", out := tmp_path / "run")
    bfr.run(**layers, model=stored / "run/model.npz", adapt=False, accept_changes=True, out=out)
    now, then = pd.read_parquet(out / "buildings.parquet"), pd.read_parquet(stored / "applied.parquet")
    assert now["type"].equals(then["type"])
    ours, theirs = (of.filter(like="probability_").to_numpy() for of in (now, then))
    # That release had an inverse temperature of 0.55 for this one's 0.6, and a floor under each probability.
    as_then = (normalize(ours ** (1 / 0.6), "l1") + 1e-4) ** 0.55
    assert normalize(as_then, "l1") == pytest.approx(theirs, abs=0.001)
    assert set(bfr.diff(out).changes["change"]) <= {"retyped"}
    for name in ("buildings.parquet", "model.npz", "graph/held_out.parquet"):
        assert (out / "work/previous" / name).read_bytes() == (stored / "run" / name).read_bytes()
    assert bfr.diff(stored / "run", out / "work/previous").changes.empty

    bfr.run(**layers, labels=stored / "labels.csv", model=stored / "pretrained.npz", out=out)
    adapted = pd.read_parquet(out / "buildings.parquet")["type"]
    bfr.run(**layers, labels=stored / "labels.csv", model=out / "model.npz", adapt=False, out=out)
    assert pd.read_parquet(out / "buildings.parquet")["type"].equals(adapted)

    bfr.pretrain([stored / "run"], tmp_path / "new.npz", best={"effort": 0.5, "networks": 1})
    bfr.run(**layers, model=tmp_path / "new.npz", accept_changes=True, out=out)
    assert (pd.read_parquet(out / "buildings.parquet")["type"] == adapted).mean() > 0.7
