import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from bfr_core.errors import RunFailure
from bfr_training.pretrain import lightgbm_process
from bfr_training.pretrain.tree_grower import tree_grower
from tests.support.paths import FIXTURES

# Every Python process that starts with this on its path notes which of the two libraries it imports.
NOTE_IMPORTS = """
import os, sys

def note(event, arguments):
    if event == "import" and (package := arguments[0].partition(".")[0]) in ("torch", "lightgbm"):
        open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.{package}"), "w").close()

sys.addaudithook(note)
"""
TRAIN_AND_PRETRAIN = """
from dataclasses import replace
import bfr
from bfr_core.contracts.training_job import TrainingJob
from bfr_core.store.storage import Location
from bfr_training.job import run_job

job = TrainingJob.load(Location.of("graph/work"))
run_job(replace(job, model=None, best=replace(job.best, networks=1, effort=0.02, folds=0)))
assert job.output.summary["learners"] == ["unimp", "trees"]
bfr.pretrain(["run"], "new.npz", best={"effort": 0.02, "networks": 1})
"""
INPUTS = np.random.default_rng(0).random((2000, 5))


def test_no_process_of_a_labelled_run_or_of_pretraining_loads_both_pytorch_and_lightgbm(tmp_path):
    shutil.unpack_archive(FIXTURES / "format_1.zip", tmp_path)
    (notes := tmp_path / "notes").mkdir()
    (notes / "sitecustomize.py").write_text(NOTE_IMPORTS)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(notes), *sys.path[1:]])}
    subprocess.run([sys.executable, "-c", TRAIN_AND_PRETRAIN], cwd=tmp_path, env=env, check=True)
    with_torch, with_lightgbm = ({note.stem for note in notes.glob(f"*.{name}")} for name in ("torch", "lightgbm"))
    assert len(with_torch) == 1
    assert len(with_lightgbm) >= 2
    assert not with_torch & with_lightgbm


def test_a_failure_of_lightgbm_is_told_in_its_own_words():
    with tree_grower() as grower, pytest.raises(RunFailure, match="Unknown objective type name: nonsense"):
        grower.grow({"objective": "nonsense"}, 1, INPUTS, targets=INPUTS[:, 0])


def test_it_ends_with_its_input_even_while_trees_grow():
    with subprocess.Popen([sys.executable, "-P", lightgbm_process.__file__], stdin=subprocess.PIPE) as process:
        try:
            request = {"options": json.dumps({"verbose": -1}), "rounds": 10**9, "inputs": INPUTS}
            lightgbm_process.send(process.stdin, request | {"targets": INPUTS[:, 0]})
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()
