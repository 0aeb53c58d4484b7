"""S3 as it really behaves: roles, regions, public buckets, hosts, profiles and outages."""

import os
import pickle
import subprocess
import sys

import pyarrow as pa
import pytest

from bfr_core.errors import InputError, RunFailure
from bfr_core.process.program import status_of
from bfr_core.store import addresses, locks, s3, stores
from bfr_core.store.storage import Location
from tests.support.gateway import Bucket, gateway
from tests.support.servers import ACCESS_KEY, SECRET

TABLE = pa.table({"n": [1, 2]})


@pytest.fixture
def store(bucket, monkeypatch, tmp_path):
    """The gateway, which the environment names as the store and as the metadata service. It has `open/t.parquet`."""
    (bucket / "open/t.parquet").write_table(TABLE)
    with gateway(os.environ["AWS_ENDPOINT_URL"]) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        monkeypatch.setattr(s3, "ATTEMPTS", 1)
        yield server
    s3._filesystem.cache_clear()  # a later gateway may get the same port
    stores._connected.cache_clear()


def in_new_process(program, *, without=(), given=b"", **variables):
    """What it prints. The SDK reads its files once in a process."""
    env = {name: value for name, value in os.environ.items() if name not in without} | variables
    program = f"import pickle, sys; from bfr_core.store.storage import Location; {program}"
    done = subprocess.run([sys.executable, "-c", program], input=given, env=env, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
COUNT = "print(Location.of('s3://own/open/t.parquet').read_table().num_rows)"


def test_a_role_that_is_limited_to_a_prefix_does_all_that_a_run_does(store):
    store.buckets["own"] = Bucket(prefix="team/")
    root = Location.of("s3://own/team")
    assert not root.exists()
    with locks.locked(root / "work/.lock") as still_held:
        (root / "a/t.parquet").write_table(TABLE)
        (root / "a/t.parquet").move_to(root / "b/t.parquet")
        still_held()
    assert (root.is_folder(), root.files()) == (True, [root / "b/t.parquet"])
    assert (root / "b").dataset().to_table() == TABLE
    (root / "b").delete()
    assert not root.files()
    refused = {(request.method, *request.names) for request in store.requests if request.status == 403}
    assert refused == {("HEAD", "team"), ("GET", "")}  # whether the prefix's own name is a file's
    with pytest.raises(InputError, match=r"s3://own/open cannot be reached.*credentials"):
        Location.of("s3://own/open")


def test_a_copy_goes_from_one_region_to_another(store):
    store.buckets |= {"west": Bucket(region="us-west-2"), "east": Bucket(region="ap-east-1")}
    source, target = Location.of("s3://west/open/t.parquet"), Location.of("s3://east/copied/t.parquet")
    source.copy_to(target)
    assert (source.store.region, target.store.region, target.read_table()) == ("us-west-2", "ap-east-1", TABLE)


def test_a_public_bucket_is_read_beside_ones_own_and_is_not_written(store, capsys):
    store.buckets |= {"common": Bucket("us-west-2", key="another's", public=True), "own": Bucket("eu-west-1")}
    source, target = Location.of("s3://common/open"), Location.of("s3://own/taken")
    source.files()[0].copy_to(target)
    assert target.read_table() == TABLE
    assert status_of(lambda: (source / "mine").write_bytes(b"")) == 2
    assert "INVALID_ACCESS_KEY_ID" in capsys.readouterr().err


def test_a_public_bucket_waits_for_no_metadata_service(store):
    store.buckets["own"] = Bucket(public=True)
    assert in_new_process(COUNT, without=(*KEYS, "AWS_REGION"), AWS_EC2_METADATA_DISABLED="false") == "2"
    assert {(request.bucket, request.key) for request in store.requests} == {("own", None)}


def test_wrong_credentials_for_a_private_bucket_are_named(store):
    store.buckets["own"] = Bucket(key="another's")
    with pytest.raises(InputError, match="INVALID_ACCESS_KEY_ID"):
        Location.of("s3://own/open/t.parquet")


def test_only_open_data_is_looked_for_at_amazon_and_with_no_key(store, monkeypatch):
    (name, region), *_ = addresses.OPEN_DATA.items()
    with gateway(f"http://{store.backend}") as amazon:
        monkeypatch.setattr(s3, "AMAZON", amazon.url)
        amazon.buckets |= {name: Bucket(region, public=True), "mistyped": Bucket(public=True)}
        assert Location.of(f"s3://{name}/open/t.parquet").read_table() == TABLE
        with pytest.raises(InputError, match="no bucket"):
            Location.of("s3://mistyped/open/t.parquet")
    assert {(request.bucket, request.key) for request in amazon.requests} == {(name, None)}


def test_an_executor_reaches_the_same_store_with_its_own_key(store):
    store.buckets["own"] = Bucket("eu-west-1")
    closure = pickle.dumps(Location.of("s3://own/open/t.parquet"))
    assert ACCESS_KEY.encode() not in closure
    assert SECRET.encode() not in closure
    store.buckets["own"].key = "executor"
    program = "print(pickle.load(sys.stdin.buffer).read_table().num_rows)"
    assert in_new_process(program, given=closure, without=["AWS_ENDPOINT_URL"], AWS_ACCESS_KEY_ID="executor") == "2"


def test_a_profile_gives_the_endpoint_its_style_and_the_key(store, tmp_path):
    store.buckets["own"] = Bucket("cn-hangzhou", key="in-profile", virtual=True)
    config = f"region = cn-hangzhou\nendpoint_url = {store.url}\ns3 =\n  addressing_style = virtual\n"
    (tmp_path / "config").write_text(f"[default]\nregion = elsewhere\n[profile oss]\n{config}")
    (tmp_path / "credentials").write_text("[oss]\naws_access_key_id = in-profile\naws_secret_access_key = s\n")
    assert in_new_process(COUNT, without=(*KEYS, "AWS_REGION", "AWS_ENDPOINT_URL"), AWS_PROFILE="oss") == "2"
    assert {(request.key, request.status) for request in store.requests} == {("in-profile", 200)}


@pytest.mark.parametrize("outage", [503, 500, "reset"])
def test_an_outage_is_status_1_whenever_it_begins(store, outage):
    store.buckets["own"] = Bucket()
    file = Location.of("s3://own/open/t.parquet")
    store.buckets["own"].outage = outage
    with pytest.raises(RunFailure, match="Run again"):
        Location.of(str(file))
    steps = (file.exists, file.read_table, file.parent.children, lambda: file.write_table(TABLE))
    assert [status_of(step) for step in steps] == [1] * len(steps)


def test_a_writer_that_fails_leaves_the_object_as_it_was(bucket):
    (file := bucket / "kept/t.parquet").write_table(TABLE)
    with pytest.raises(ValueError, match="schema"), file.table_writer(TABLE.schema) as writer:
        writer.write_table(pa.table({"other": ["x"]}))
    assert (file.read_table(), file.parent.children()) == (TABLE, [file])
