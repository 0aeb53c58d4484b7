import hashlib
import os

from bfr.inputs.digests import Digests


def digests_of(folder):
    return {file.name: file.digest for file in Digests().behind(str(folder))}


def test_a_large_parquet_layer_is_stamped_and_every_change_shows(tmp_path, monkeypatch):
    file, content = tmp_path / "a.parquet", bytes(200_000)
    file.write_bytes(content)
    (tmp_path / "b.csv").write_bytes(b"id")
    hashed = digests_of(tmp_path)
    assert hashed["a.parquet"] == hashlib.sha256(content).hexdigest()

    monkeypatch.setattr("bfr.inputs.digests.MOST_HASHED", 1000)
    stamped, written = digests_of(tmp_path), file.stat().st_mtime_ns
    assert stamped["a.parquet"].startswith("stamp-")
    assert stamped["b.csv"] == hashed["b.csv"]
    assert digests_of(tmp_path) == stamped
    for changed, time in (
        (b"x" + content[1:], written + 10**9),
        (content[:-1] + b"x", written),
        (content * 2, written),
    ):
        file.write_bytes(changed)
        os.utime(file, ns=(time, time))
        assert digests_of(tmp_path)["a.parquet"] != stamped["a.parquet"]
