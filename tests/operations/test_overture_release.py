"""`--overture` from a public bucket, by someone who has no credentials."""

import os
import subprocess
import sys

import pandas as pd

from bfr_core.store.storage import Location
from bfr_core.store.stored_run import StoredRun
from tests.support.gateway import Bucket, gateway
from tests.support.overture import TOWNS, town, town_box, write_release

KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


def run(release, out, *flags, **variables):
    env = {name: value for name, value in os.environ.items() if name not in KEYS} | variables
    command = [sys.executable, "-m", "bfr", "run", "--overture", release, "--boundary", town_box(), "--out", out]
    done = subprocess.run([*command, "--no-adapt", *flags], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return StoredRun.open(out).record, pd.read_parquet(out / "buildings.parquet")


def test_a_town_out_of_a_release_is_the_town_alone(bucket, tmp_path):
    write_release(bucket / "release/2026-12-16.0")
    nowhere = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "none"))
    with gateway(os.environ["AWS_ENDPOINT_URL"]) as store:
        store.buckets["open"] = Bucket(public=True)
        address = "s3://open/release/2026-12-16.0"
        record, typed = run(address, tmp_path / "cut", AWS_ENDPOINT_URL=store.url, **nowhere)
    assert {request.key for request in store.requests} == {None}

    alone = write_release(Location.of(str(tmp_path / "town")), towns=1)
    _, expected = run(str(alone), tmp_path / "alone")
    columns = ["id", "class", "type", "confidence", "source", "floors_estimate"]
    pd.testing.assert_frame_equal(typed[columns], expected[columns])
    assert {"label", "model"} == set(typed["source"])

    buildings, counts = len(town()["theme=buildings/type=building"][0]), record["rows"]["buildings"]
    unread = (TOWNS - 1) * buildings + 1  # with the town's own distant farm
    assert (counts["in"], counts["reasons"]["outside the boundary, and not read"]) == (TOWNS * buildings, unread)
    rejected = pd.read_parquet(tmp_path / "cut/rejected.parquet").query("layer == 'buildings'")
    assert len(typed) + len(rejected) + unread == counts["in"]
