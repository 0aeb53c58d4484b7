"""The job as an operator runs it: packaged, on hosts that share nothing but an object store."""

import json
import os
import shutil
import sys
from pathlib import Path
from subprocess import PIPE

import geopandas as gpd
import pandas as pd
import pytest

import bfr
from bfr_core.store.stored_run import StoredRun
from tests.support.cluster import LONGEST, MASTER, QUICK_JVM, S3, SPARK_CONF, TRAINERS, running_cluster
from tests.support.hosts import why_no_hosts
from tests.support.paths import ROOT
from tests.support.servers import SECRET, free_ports, started, wait_for
from tests.support.towns import random_town, save

QUICK = {"best.effort": 0.05, "best.folds": 0, "tiles.size": 600}
NOTEBOOK = """
import json, sys
import bfr, geopandas, pytest
from pyspark.sql import SparkSession

spark = SparkSession.builder.config(map=json.loads(sys.argv[1])).getOrCreate()
layers = {"buildings": geopandas.read_parquet("in/buildings.parquet"), "pois": "in/pois.parquet"}  # on this host alone
options = {**layers, "method": "beijing", "driver_rows": 50}
with pytest.raises(bfr.InputError, match="Pass out="):
    bfr.classify(**options)
with pytest.raises(bfr.InputError, match="executors cannot see"):
    bfr.classify(**options, out="on-this-host")
spark.sparkContext.setCheckpointDir("s3a://city/checkpoints")
bfr.classify(**options).to_parquet("typed.parquet")
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    labels = {f"b{i:03}": ("residence", "office")[i > 70] for i in range(0, 150, 2)}
    return save(tmp_path_factory.mktemp("in"), **random_town(4), labels=labels)


@pytest.fixture(scope="module")
def cluster(request, files, tmp_path_factory):
    if reason := why_no_hosts() if shutil.which("weed") else "needs SeaweedFS's weed on the PATH":
        pytest.skip(reason)
    request.getfixturevalue("spark")  # which has downloaded Sedona's jar
    package = request.getfixturevalue("package")
    with running_cluster(tmp_path_factory.mktemp("cluster"), package, files["buildings"].parent) as cluster:
        yield cluster


def tables_of(folder):
    run = StoredRun.open(folder)
    in_order = {name: run.table(name).dataset().to_table().to_pandas() for name in ("buildings", "pois", "rejected")}
    graph = {
        name: (run.graph() / name).dataset().to_table().to_pandas().sort_values(order, ignore_index=True)
        for name, order in (("nodes", "node"), ("edges", ["source", "target"]), ("labels", "node"))
    }
    return in_order | graph


def is_busy_after_the_pois(host, said):
    tasks = [line for line in said.partition("pois     done")[2].splitlines() if "Starting task" in line]
    return sum(f"({host.address}," in task for task in tasks) >= 3  # so that it holds some shuffle's output


def test_hosts_that_lose_a_worker_give_what_one_machine_gives(cluster, files, tmp_path):
    settings = {name: f"s3://city/in/{file.name}" for name, file in files.items()}
    settings |= QUICK | {"out": "s3a://city/out", "driver_rows": 50}

    job, lost = cluster.submit(settings | {"until": "graph"}), cluster.hosts["worker2"]
    wait_for(lambda: is_busy_after_the_pois(lost, cluster.said(job)), job, LONGEST)
    lost.power_off()
    local = bfr.run(**files, **QUICK, out=tmp_path / "local")
    assert "Lost executor" in cluster.finish(job)

    torchrun = sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--master-addr={TRAINERS[0]}"
    nodes = [
        cluster.start_with_bfr(host, *torchrun, f"--node-rank={rank}", "/tmp/bfr/jobs/train.py", "s3://city/out")
        for rank, host in enumerate(TRAINERS)
    ]
    for node in nodes:
        cluster.finish(node)
    assert "train    unchanged" in cluster.finish(cluster.submit(settings))

    out = cluster.copy_of_bucket() / "out"
    run = StoredRun.open(out)
    assert run.record["training"]["processes"] == 2
    assert run.record["rows"] == local.record["rows"]
    assert run.table("buildings").is_folder()
    expected = tables_of(local.folder)
    for name, table in tables_of(out).items():
        pd.testing.assert_frame_equal(table.drop(columns="bbox", errors="ignore"), expected[name], obj=name)

    executors_logs = [log for host in cluster.hosts.values() for log in host.tmp.glob("work/*/*/stderr")]
    assert len(executors_logs) >= 2
    for file in (*executors_logs, *cluster.logs.iterdir(), *out.rglob("*.json")):
        assert SECRET not in file.read_text(errors="replace"), file


def test_a_notebook_on_the_cluster_classifies_frames_and_leaves_nothing_behind(cluster, files):
    driver = cluster.hosts["driver"]
    shutil.copytree(files["buildings"].parent, driver.tmp / "in")
    conf = SPARK_CONF | {
        "spark.master": MASTER,
        "spark.jars": ",".join(f"/tmp/bfr/jars/{jar.name}" for jar in (driver.tmp / "bfr/jars").iterdir()),
        "spark.archives": "/tmp/bfr/executors.tar#bfr-env",
        "spark.executorEnv.PYTHONPATH": "bfr-env",
        "spark.hadoop.fs.s3a.endpoint": S3["AWS_ENDPOINT_URL"],
        "spark.hadoop.fs.s3a.path.style.access": "true",
    }
    program = sys.executable, "-c", NOTEBOOK, json.dumps(conf)
    notebook = cluster.start_with_bfr("driver", "env", f"PYSPARK_PYTHON={conf['spark.pyspark.python']}", *program)
    local = bfr.classify(gpd.read_parquet(files["buildings"]), pois=files["pois"], method="beijing")
    cluster.finish(notebook)

    assert local["type"].nunique() > 2
    local.to_parquet(driver.tmp / "local.parquet")
    pd.testing.assert_frame_equal(*(gpd.read_parquet(driver.tmp / f"{name}.parquet") for name in ("typed", "local")))
    assert not (cluster.copy_of_bucket() / "checkpoints").exists()


def test_the_cluster_to_try_on_one_machine_comes_up(tmp_path):
    [port], path = free_ports(1), f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM}
    with started([ROOT / "scripts/cluster", tmp_path, str(port)], env=env, stdout=PIPE, text=True) as script:
        assert script.stdout.readline() == f"spark://127.0.0.1:{port}\n"
