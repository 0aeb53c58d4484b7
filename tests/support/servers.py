"""Real servers on loopback, for the tests that need them."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

from pyarrow.fs import S3FileSystem

ACCESS_KEY, SECRET = "test-access-key", "test-secret-4f9a1c"


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def started(command, **options):
    """With all that it starts in turn."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process.poll() is None, f"{process.args} ended with status {process.returncode}"
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def s3_env(endpoint):
    """The environment that leads to that server, and to nothing else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def weed_command(folder, address):
    """An S3 server that takes its keys from the environment."""
    flags = [f"-ip={address}", f"-ip.bind={address}", "-s3", "-s3.port.iceberg=0", f"-dir={folder}"]
    flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.raftHashicorp"]
    return [shutil.which("weed"), "server", *flags]


@contextmanager
def s3_server(folder, bucket):
    """On loopback. Yields its environment."""
    names = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    env = s3_env(f"http://127.0.0.1:{ports['-s3.port']}")
    command = [*weed_command(folder, "127.0.0.1"), *(f"{name}={port}" for name, port in ports.items())]
    log = (folder / "weed.log").open("w")
    with log, started(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log) as weed:

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["-s3.port"])) == 0

        wait_for(listening, weed)
        keys = {"access_key": ACCESS_KEY, "secret_key": SECRET, "region": "us-east-1"}
        S3FileSystem(**keys, endpoint_override=env["AWS_ENDPOINT_URL"], allow_bucket_creation=True).create_dir(bucket)
        yield env
