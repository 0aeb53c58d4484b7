"""A damaged stage is redone, and any other damaged file of bfr's is named."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import bfr
from bfr.cli import main
from bfr_core.contracts.model_file import ModelFile
from bfr_core.contracts.training_job import TrainingJob
from bfr_core.store.storage import Location
from bfr_core.store.work import Stage
from bfr_core.taxonomy.schemes import FOUR
from bfr_training.job import run_job
from tests.support.paths import FIXTURES

NODES = "graph/nodes/tile=x334y2836/part-0.parquet"


def truncate(file):
    file.write_bytes(file.read_bytes()[:-9])


def garble(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def empty_record(file):
    file.write_text("{}")


def drop_a_part(file):
    file.write_text(json.dumps({key: part for key, part in json.loads(file.read_text()).items() if key != "scheme"}))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    shutil.unpack_archive(FIXTURES / "format_1.zip", folder := tmp_path_factory.mktemp("old"))
    return folder


@pytest.fixture
def run(unpacked, tmp_path):
    return shutil.copytree(unpacked / "run", tmp_path / "run")


@pytest.mark.parametrize("name", ["table/1.parquet", "stage.json"])
@pytest.mark.parametrize("damage", [truncate, garble, empty_record, Path.unlink])
def test_a_damaged_stage_is_not_done(tmp_path, name, damage):
    stage = Stage(Location.of(str(tmp_path)))
    for number in range(2):
        (stage / f"table/{number}.parquet").write_bytes(b"some rows of a table")
    stage.finish({"rows": {1: (2, 3.5)}})
    assert stage.done
    assert stage.summary == {"rows": {"1": [2, 3.5]}}
    damage(tmp_path / name)
    assert not stage.done


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("run.json", truncate),
        ("run.json", drop_a_part),
        ("buildings.parquet", truncate),
        ("buildings.parquet", garble),
        (NODES, garble),
        (NODES, Path.unlink),
    ],
)
def test_every_command_names_the_damaged_file(run, tmp_path, capsys, name, damage):
    shutil.copytree(run, run / "work/previous", ignore=shutil.ignore_patterns("work"))  # must not stand in for it
    damage(run / name)
    (truth := tmp_path / "truth.csv").write_text("id,label\nb000,commercial\n")
    commands = [["diff", run], ["assess", run, truth], ["pretrain", run, "--out", tmp_path / "m.npz"]]
    commands += [[command, run, "--out", tmp_path / "a.csv"] for command in ("export", "sample", "suggest", "compare")]
    for command in commands:
        assert main([str(word) for word in command]) == 2
        (said,) = capsys.readouterr().err.splitlines()
        assert said.startswith(f"bfr: {run / name} is damaged")
    with pytest.raises(bfr.InputError, match="is damaged"):
        bfr.load_graph(run)


@pytest.mark.parametrize("damage", [truncate, empty_record, drop_a_part])
def test_the_trainer_names_a_damaged_job(run, damage):
    damage(run / "work/training_job.json")
    with pytest.raises(bfr.InputError, match=r"training_job\.json is damaged"):
        TrainingJob.load(Location.of(str(run / "work")))


def test_the_trainer_refuses_a_graph_that_lost_a_part(run):
    graph = TrainingJob.load(work := Location.of(str(run / "work"))).graph
    graph.finish(graph.summary)
    (graph / "edges").files()[0].delete()
    with pytest.raises(bfr.InputError, match=r"graph-\w+ is damaged"):
        TrainingJob.load(work)


@pytest.mark.parametrize("which", [min, max])
def test_the_trainer_refuses_a_cut_part_in_a_stage_that_lists_no_contents(run, which):
    truncate(which(run.glob("work/graph-*/nodes/*/*.parquet")))
    with pytest.raises(bfr.InputError, match=r"graph-\w+ is damaged"):
        run_job(TrainingJob.load(Location.of(str(run / "work"))))


def test_a_model_with_any_wrong_byte_is_refused_or_unharmed(tmp_path):
    arrays = {name: np.arange(3) for name in ("fingerprints", "city_profiles", "calibration")}
    ModelFile(FOUR, {"graph": {}}, arrays).save(file := Location.of(str(tmp_path / "model.npz")))
    whole = file.read_bytes()
    for place in range(len(whole)):
        (tmp_path / "model.npz").write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        with suppress(bfr.InputError):
            model = ModelFile.load(file)
            assert model.scheme == FOUR
            np.testing.assert_equal(model.arrays, arrays)
