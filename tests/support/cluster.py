"""An S3 server, a standalone Spark and hosts with bfr installed, which share nothing but their network."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from zipfile import ZipFile

import pyspark

from bfr_spark.platform.session import SMALL_RUN_CONF
from tests.support.hosts import hosts_on_a_bridge
from tests.support.servers import s3_env, started, wait_for, weed_command

SPARK_HOME = Path(pyspark.__file__).parent
QUICK_JVM = SMALL_RUN_CONF["spark.driver.extraJavaOptions"]
WORKERS, TRAINERS = ("worker1", "worker2"), ("trainer1", "trainer2")
MASTER, S3 = "spark://master:7077", s3_env("http://store:8333")
SPARK_CONF = {
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": 2,
    "spark.sql.codegen.wholeStage": "false",
    "spark.shuffle.io.retryWait": "1s",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    # The Python beneath the virtual environment has none of the project's packages.
    "spark.pyspark.python": sys._base_executable,
}
LONGEST = 900  # seconds for any one program

FILL_BUCKET = """
import socket, time
from pyarrow.fs import S3FileSystem, copy_files
while socket.socket().connect_ex(("store", 8333)):
    time.sleep(0.1)
store = S3FileSystem(endpoint_override="http://store:8333", allow_bucket_creation=True)
store.create_dir("city")
copy_files("/tmp/in", "city/in", destination_filesystem=store)
"""
FETCH_BUCKET = """
import os
from pyarrow.fs import FileSelector, S3FileSystem, copy_files
store = S3FileSystem(endpoint_override="http://store:8333")
for info in store.get_file_info(FileSelector("city", recursive=True)):
    if info.is_file:
        os.makedirs(os.path.dirname(info.path), exist_ok=True)
        copy_files(info.path, f"/tmp/{info.path}", source_filesystem=store)
"""


class Cluster:
    """Each program's output goes to a file of its own in `logs`."""

    def __init__(self, hosts, logs, running):
        self.hosts, self.logs, self._running, self._log_files = hosts, logs, running, {}

    def start(self, host, *words, **env):
        log = self.logs / f"{len(self._log_files):02}-{host}.log"
        path = f"{Path(shutil.which('java')).parent}:/usr/bin:/bin"
        env = {"PATH": path, "SPARK_HOME": SPARK_HOME, "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM, **S3, **env}
        with log.open("w") as stream:
            command = self.hosts[host].command(*words, **env)
            process = self._running.enter_context(started(command, stdout=stream, stderr=stream))
        self._log_files[process] = log
        return process

    def start_with_bfr(self, host, *words):
        return self.start(host, *words, PYTHONPATH="/tmp/bfr/site", OMP_WAIT_POLICY="PASSIVE")

    def submit(self, settings):
        """Starts nightly.sh on the driver, with these settings in its run file."""
        run_file = "".join(f'"{key}" = {value!r}\n' for key, value in settings.items())
        (self.hosts["driver"].tmp / "city.toml").write_text(run_file)
        options = [f"--conf={key}={value}" for key, value in SPARK_CONF.items()]
        return self.start_with_bfr("driver", "/tmp/bfr/jobs/nightly.sh", MASTER, "city.toml", *options)

    def said(self, process):
        return self._log_files[process].read_text(errors="replace")

    def finish(self, process):
        """What it said. It must succeed."""
        assert process.wait(LONGEST) == 0, self.said(process)[-5000:]
        return self.said(process)

    def copy_of_bucket(self):
        shutil.rmtree(copy := self.hosts["store"].tmp / "city", ignore_errors=True)
        self.finish(self.start("store", sys.executable, "-c", FETCH_BUCKET))
        return copy


@contextmanager
def running_cluster(folder, package, inputs):
    """With the files of the folder `inputs` in s3://city/in."""
    names = "store", "master", "driver", *WORKERS, *TRAINERS
    tools = [Path(shutil.which(tool)).parents[1] for tool in ("weed", "java")]
    (folder / "logs").mkdir()
    with hosts_on_a_bridge(folder / "hosts", names, tools) as hosts, ExitStack() as running:
        cluster = Cluster(hosts, folder / "logs", running)
        running.callback(_keep_executors_logs, cluster)
        shutil.copytree(inputs, hosts["store"].tmp / "in")
        cluster.start("store", *weed_command("/tmp", hosts["store"].address))
        filling = cluster.start("store", sys.executable, "-c", FILL_BUCKET)

        daemon = SPARK_HOME / "bin/spark-class"
        master = cluster.start("master", daemon, "org.apache.spark.deploy.master.Master", "--host", "master")
        for host in ("driver", *TRAINERS):
            _install(package, hosts[host].tmp / "bfr")
        subprocess.run([sys.executable, "-m", "bfr_spark.jars", hosts["driver"].tmp / "bfr/jars"], check=True)
        wait_for(lambda: "New state: ALIVE" in cluster.said(master), master, LONGEST)
        for host in WORKERS:
            resources = "--cores", 1, "--memory", "4g", "--work-dir", "/tmp/work"
            cluster.start(host, daemon, "org.apache.spark.deploy.worker.Worker", *resources, MASTER)
        wait_for(lambda: cluster.said(master).count("Registering worker") >= len(WORKERS), master, LONGEST)
        cluster.finish(filling)
        yield cluster


def _install(package, folder):
    """As docs/cluster.md says, but with the libraries of this Python."""
    shutil.copytree(package, folder, copy_function=os.link)
    (folder / "venv").symlink_to(sys.prefix)
    with ZipFile(next(package.glob("wheels/bfr-*.whl"))) as wheel:
        wheel.extractall(folder / "site")


def _keep_executors_logs(cluster):
    for host in WORKERS:
        for number, log in enumerate(sorted(cluster.hosts[host].tmp.glob("work/*/*/stderr"))):
            shutil.copy(log, cluster.logs / f"{host}-executor{number}.log")
