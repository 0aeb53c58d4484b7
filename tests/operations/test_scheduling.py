"""What jobs/nightly.sh gives spark-submit, and the status that it gives a scheduler."""

import os
import shutil
import subprocess

import pytest

from tests.support.paths import ROOT
from tests.support.servers import SECRET, s3_env

CLUSTER_MODES = (
    ["--deploy-mode", "cluster"],
    ["--deploy-mode=cluster"],
    ["--conf", "spark.submit.deployMode=cluster"],
)
DIAGNOSTICS = "ERROR Client: Application diagnostics message: User application exited with status"


@pytest.fixture
def nightly(tmp_path):
    """Runs the script with a spark-submit that prints its arguments, says a line and ends with a status."""
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    (tmp_path / "venv/bin").mkdir(parents=True)

    def run(*words, says="", status=0):
        script = tmp_path / "venv/bin/spark-submit"
        script.write_text(f'#!/bin/sh\necho "{says}" >&2\nprintf "%s\\n" "$@"\nexit {status}\n')
        script.chmod(0o755)
        env = os.environ | s3_env("http://store:8333")
        return subprocess.run([tmp_path / "jobs/nightly.sh", *words], env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("master", ["spark://master:7077", "yarn"])
def test_a_driver_on_this_host_reads_the_run_file_in_place_and_its_status_comes_back(nightly, master):
    ended = nightly(master, "/my city.toml", "--conf", "spark.app.name=cluster", status=143)
    assert (ended.returncode, ended.stdout.splitlines()[-1]) == (143, "/my city.toml")


@pytest.mark.parametrize("mode", CLUSTER_MODES)
def test_a_driver_in_a_container_is_sent_the_run_file_and_the_endpoint_but_no_secret(nightly, mode):
    ended = nightly("yarn", "/my city.toml", *mode)
    words = ended.stdout.splitlines()
    assert (ended.returncode, words[words.index("--files") + 1], words[-1]) == (0, "/my city.toml#run.toml", "run.toml")
    assert "spark.yarn.appMasterEnv.AWS_ENDPOINT_URL=http://store:8333" in words
    assert SECRET not in ended.stdout


@pytest.mark.parametrize(
    ("says", "status"), [(f"{DIAGNOSTICS} 2", 2), (f"{DIAGNOSTICS} 1", 1), (f"{DIAGNOSTICS} 255", 1), ("refused", 1)]
)
def test_the_status_of_a_driver_in_a_container_comes_back(nightly, says, status):
    ended = nightly("yarn", "city.toml", *CLUSTER_MODES[0], says=says, status=1)
    assert (ended.returncode, ended.stdout.splitlines()[0]) == (status, says)
