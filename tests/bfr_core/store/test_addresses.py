import os
from pathlib import PureWindowsPath

import pytest

from bfr_core.errors import InputError, RunFailure, is_denied, raise_if_transient
from bfr_core.store import addresses, s3
from bfr_core.store.storage import Location
from bfr_core.store.stores import Disk


def on_windows(path):
    return Location(Disk(), PureWindowsPath(path).as_posix())


@pytest.mark.parametrize("path", ["C:\\", r"C:\a", r"C:\a\b c", r"\\nas\maps", r"\\nas\maps\a", r"\\nas\maps\a\b"])
def test_a_windows_path_has_the_relatives_that_windows_gives_it(path):
    place, pure = on_windows(path), PureWindowsPath(path)
    assert place.parent == on_windows(pure.parent)
    assert place / "x" == on_windows(pure / "x")
    assert place.holds(place / "x")
    assert (place / "x/y").relative_to(place) == "x/y"
    assert not place.holds(on_windows(r"D:\a"))


def test_hadoop_gets_a_drive_and_is_spared_a_share():
    assert on_windows(r"C:\My runs\a").hadoop_address == "file:/C:/My runs/a"
    with pytest.raises(InputError, match="drive letter"):
        _ = on_windows(r"\\nas\maps\a").hadoop_address


def test_a_share_keeps_its_drive_letter(monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(addresses, "PurePath", PureWindowsPath)
        windows.setattr(os.path, "abspath", lambda path: path)
        windows.setattr(os.path, "realpath", lambda path: path.replace("Z:", r"\\nas\maps").replace("link", "real"))
        paths = [Location.of(path).path for path in (r"Z:\runs", r"C:\link")]
    assert paths == ["Z:/runs", "C:/real"]


def test_the_root_holds_what_is_on_its_own_store():
    root = Location.of("/")
    assert (root.parent, (root / "a").path, (root / "a").parent) == (root, "/a", root)
    assert root.holds(root / "a")
    assert not (root / "a").holds(root / "ab")
    assert not root.holds(Location.of("hdfs:///a"))


@pytest.mark.parametrize(
    "address", ["hdfs://node:8020/a/b", "hdfs:///a/b", "abfss://city@account.dfs.core.windows.net/a/b"]
)
def test_an_address_is_spelled_as_it_was_given(address):
    assert str(Location.of(f"{address}/")) == str(Location.of(address).parent / "b") == address


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("gs://key:hunter2@city/a", "holds credentials"),
        ("hdfs://me:hunter2@node/a", "no credentials"),
        ("abfss://city@account.dfs.core.windows.net/a?sv=1&sig=hunter2", "no credentials"),
        ("abfss://city/a", "CONTAINER@ACCOUNT"),
        ("oss://city/a", "AWS_ENDPOINT_URL"),
        ("s3:///a", "names no bucket"),
        ("ftp://me:hunter2@host/a", "not supported"),
    ],
)
def test_a_bad_address_is_refused_without_its_secret(address, complaint):
    with pytest.raises(InputError, match=complaint) as refusal:
        Location.of(address)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("config", "endpoint", "virtual_hosts"),
    [
        ("", None, True),
        ("endpoint_url = http://minio:9000", "http://minio:9000", False),
        ("endpoint_url = oss-cn-hangzhou.aliyuncs.com", "https://oss-cn-hangzhou.aliyuncs.com", True),
        ("s3 =\n  addressing_style = path", None, False),
        ("services = ours\n[services ours]\ns3 =\n  endpoint_url = http://ceph", "http://ceph", False),
    ],
)
def test_the_profile_says_where_s3_is(config, endpoint, virtual_hosts, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    (tmp_path / "config").write_text(f"[default]\nregion = eu-west-1\n{config}\n")
    assert s3.configured() == s3.S3(endpoint, "eu-west-1", virtual_hosts)


def test_a_failing_disk_is_not_a_fault_in_the_input_and_a_damaged_file_is():
    with pytest.raises(RunFailure, match=r"a\.parquet is out of reach"):
        raise_if_transient(OSError(5, "Input/output error"), "a.parquet")
    for error in (OSError("Couldn't deserialize thrift"), FileNotFoundError(2, "503 Service Unavailable.csv")):
        raise_if_transient(error, "a.parquet")
        assert not is_denied(error)
