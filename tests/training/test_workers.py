import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bfr_core.store.work import Stage
from bfr_training.data.graph_tables import GraphTables
from bfr_training.devices import CPU
from bfr_training.job import run_job
from bfr_training.nanjing import fit
from bfr_training.pretrain import masked_labels
from bfr_training.unimp import loop
from bfr_training.workers import Workers
from tests.support.graphs import Quarters, Trained, probabilities_in
from tests.training.floors.test_floors import ingested
from tests.training.test_devices import needs_gpu

# The trainer with small caps. It notes each file that it opens for reading, in a log for its rank.
WATCHED_TRAINER = """
import os, sys
import fsspec
import pyarrow.fs as fs
from bfr_core.store.storage import Location
from bfr_training import workers
from bfr_training.cli import main
from bfr_training.data import city
from bfr_training.floors import estimation

class Watched(fs.FSSpecHandler):
    def open_input_file(self, path):
        with open(f"{sys.argv[1]}/opened{os.environ['RANK']}.log", "a") as log:
            print(path, file=log)
        return super().open_input_file(path)

watched = fs.PyFileSystem(Watched(fsspec.filesystem("file")))
plain = Location.fs
Location.fs = property(lambda self: watched if "/graph/" in self.path and "." in self.name else plain.fget(self))
city.MAX_LABELLED, city.MIN_PER_CLASS, estimation.MAX_SHOWN, workers.ITEMS_PER_EXCHANGE = 300, 20, 200, 7
sys.exit(main())
"""


def under_torchrun(job, town, processes=2, program=("-m", "bfr_training")):
    job.save(town.work)
    launch = [
        "torch.distributed.run",
        f"--nproc-per-node={processes}",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
    ]
    command = [sys.executable, "-m", *launch, "--local-addr=127.0.0.1", *program, town.folder]
    done = subprocess.run(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return Trained(job)


def test_best_over_two_processes_gives_what_one_gives(town):
    options = {"best": {"folds": 2, "effort": 0.05, "networks": 2}}
    one, two = (
        town.trained(town.labels, "best", **options),
        under_torchrun(town.job(town.labels, "best", **options), town),
    )
    assert two.summary["processes"] == 2
    assert probabilities_in(two.verdicts) == pytest.approx(probabilities_in(one.verdicts), abs=1e-4)
    assert two.summary["held_out"]["accuracy"] == one.summary["held_out"]["accuracy"]


@pytest.fixture
def small_tiles(tmp_path):
    (tmp_path / "watched.py").write_text(WATCHED_TRAINER)
    return Quarters(tmp_path, sized=True, tile_size=134)


def require_own_tiles_and_halo(town, hops):
    """Each of two processes opened the nodes of its half of the tiles and of their neighbours, and no others."""
    edges = pd.read_parquet(town.folder / "work/graph/edges").astype({"tile": str})
    for rank in (0, 1):
        allowed = own = set(GraphTables(town.work / "graph", Workers(CPU, rank=rank, count=2)).own_tiles)
        reached = edges["tile"].isin(own)
        for _ in range(hops):
            with_edges, allowed = allowed, allowed | set(edges["target_tile"][reached])
            reached = edges["source"].isin(edges["target"][reached])
        log = (town.folder / f"opened{rank}.log").read_text()
        assert own <= set(re.findall(r"nodes/tile=(\w+)", log)) <= allowed < set(edges["tile"])
        assert own <= set(re.findall(r"edges/tile=(\w+)", log)) <= with_edges


def test_past_the_caps_each_process_opens_its_own_tiles_and_the_answer_is_the_same(small_tiles, model, monkeypatch):
    town, layers = small_tiles, Stage(small_tiles.work / "ingest")
    floors = town.truth.map({"residential": 2.0}).fillna(6)[:700]
    (layers / "buildings" / "0.parquet").write_table(ingested(floors.rename_axis("node").reset_index(name="floors")))
    jobs = [replace(town.job(town.labels, "best", model=model, best={"folds": 2}), layers=layers) for _ in range(2)]
    monkeypatch.setattr("bfr_training.data.city.MAX_LABELLED", 300)
    monkeypatch.setattr("bfr_training.data.city.MIN_PER_CLASS", 20)
    monkeypatch.setattr("bfr_training.floors.estimation.MAX_SHOWN", 200)
    run_job(jobs[0])
    one, two = Trained(jobs[0]), under_torchrun(jobs[1], town, program=[town.folder / "watched.py"])

    require_own_tiles_and_halo(town, 1)
    assert probabilities_in(two.verdicts) == pytest.approx(probabilities_in(one.verdicts), abs=1e-5)
    assert two.summary == one.summary | {"processes": 2}
    pd.testing.assert_frame_equal(*(pd.read_parquet((job.output / "floors").path) for job in jobs))
    assert two.verdicts["type"][two.verdicts.index.isin(town.labels.index)].eq(town.labels.sort_index()).all()


def test_nanjing_over_two_processes_averages_their_gradients(small_tiles):
    """Without noise, two processes with a tile each take the steps that one takes with both."""
    options = {"max_steps": 30, "dropout": 0, "feature_noise": 0}
    town = small_tiles
    one = town.trained(town.labels, **options)
    two = under_torchrun(town.job(town.labels, **options), town, program=[town.folder / "watched.py"])
    require_own_tiles_and_halo(town, 2)
    assert two.summary["processes"] == 2
    assert probabilities_in(two.verdicts) == pytest.approx(probabilities_in(one.verdicts), abs=1e-3)


@needs_gpu
@pytest.mark.parametrize("processes", [1, 2])  # on a machine with one GPU, that is NCCL and then gloo
def test_nanjing_under_torchrun_on_gpus_gives_what_one_process_gives(town, processes):
    options = {"max_steps": 30, "dropout": 0, "feature_noise": 0, "device": "cuda"}
    alone = town.trained(town.labels, **options)
    launched = under_torchrun(town.job(town.labels, **options), town, processes)
    assert probabilities_in(launched.verdicts) == pytest.approx(probabilities_in(alone.verdicts), abs=1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    ("method", "module", "loss_name", "killed_at", "steps_after", "options"),
    [
        ("nanjing", fit, "cross_entropy", 35, 10 + 40, {"max_steps": 40}),  # from step 30, and then the final steps
        ("best", masked_labels, "masked_batch", 35, 20, {"best": {"folds": 2, "effort": 0.025}}),
    ],
    ids=["nanjing", "best"],
)
def test_a_killed_fit_goes_on_from_its_checkpoint_to_the_same_answer(
    town, monkeypatch, method, module, loss_name, killed_at, steps_after, options, device
):
    monkeypatch.setattr(loop, "CHECKPOINT_EVERY", 30)
    whole = town.trained(town.labels, method, device=device, **options)
    job = town.job(town.labels, method, device=device, **options)
    loss, steps = getattr(module, loss_name), []

    def counted(*arguments):
        steps.append(1)
        if len(steps) == killed_at:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(module, loss_name, counted)
    with pytest.raises(KeyboardInterrupt):
        run_job(job)
    assert not job.output.done
    run_job(job)
    assert len(steps) - killed_at == steps_after
    assert np.array_equal(probabilities_in(Trained(job).verdicts), probabilities_in(whole.verdicts))
    assert not job.checkpoints.exists()
