"""Sedona's usage report stays off. Java's proxy is a listener on loopback, and Java can look up no other host."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread

import pytest

# As an extension, Sedona starts with the first query. Each way in meets a Sedona that has not yet reported.
PROGRAM = """
import os, sys
from pathlib import Path
from bfr_spark.platform.session import sedona_session, with_sedona

def first_query(spark, way):
    spark.newSession().sql("SELECT 1")
    for thread in java.Thread.getAllStackTraces().keySet().toArray():
        if thread.getName() == "telemetry-submit-thread":
            thread.join()
    print(way, len(Path(sys.argv[1]).read_text().split()))
    java.System.clearProperty("SCARF_NO_ANALYTICS")
    collector = spark._jvm.org.apache.spark.util.Utils.classForName(sys.argv[2], True, False)
    (has_reported := collector.getDeclaredField("telemetrySubmitted")).setAccessible(True)
    has_reported.get(None).set(False)

with sedona_session({}, Path(os.devnull)) as spark:
    java = spark._jvm.java.lang
    first_query(spark, "submitted")
    first_query(with_sedona(spark), "users")  # Sedona's functions are there already
    first_query(spark, "control")
"""
COLLECTOR = "org.apache.sedona.common.utils.TelemetryCollector"


@pytest.fixture
def proxy(tmp_path):
    """Its port. It refuses every request, and notes the host that was asked for in `asked`."""
    (asked := tmp_path / "asked").touch()

    class Refusal(StreamRequestHandler):
        def handle(self):
            with asked.open("ab") as hosts:
                hosts.write(self.rfile.readline().split()[1] + b"\n")
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with TCPServer(("127.0.0.1", 0), Refusal) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_sedona_reports_to_nobody_under_spark_submit_or_in_a_users_session(spark, proxy, tmp_path):
    (tmp_path / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    (tmp_path / "job.py").write_text(PROGRAM)
    java = f"-XX:TieredStopAtLevel=1 -Djdk.net.hosts.file=hosts -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={proxy}"
    jar = spark.conf.get("spark.jars").removeprefix("file://")
    command = [Path(sys.executable).with_name("spark-submit"), "--master", "local[1]", "--driver-class-path", jar]
    command += [
        "--driver-java-options",
        java,
        "--conf",
        "spark.sql.extensions=org.apache.sedona.sql.SedonaSqlExtensions",
    ]
    env = {name: value for name, value in os.environ.items() if name not in ("SCARF_NO_ANALYTICS", "DO_NOT_TRACK")}
    env["PYSPARK_PYTHON"] = env["PYSPARK_DRIVER_PYTHON"] = sys.executable
    done = subprocess.run(
        [*command, "job.py", "asked", COLLECTOR], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
    )
    said = [line for line in done.stdout.splitlines() if line.startswith(("submitted", "users", "control"))]
    assert said == ["submitted 0", "users 0", "control 1"], done.stdout + done.stderr[-2000:]
    assert (tmp_path / "asked").read_text() == "sedona.gateway.scarf.sh:443\n"
