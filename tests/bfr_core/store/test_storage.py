from dataclasses import dataclass

import pyarrow as pa
import pytest
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from bfr_core.store.storage import Location
from bfr_core.store.stores import Store

ONE, TWO = pa.table({"n": [1]}), pa.table({"n": [2, 2]})


@dataclass(frozen=True)
class Elsewhere(Store):
    folder: str

    def connect(self):
        return SubTreeFileSystem(self.folder, LocalFileSystem())


def test_a_link_to_another_filesystem_is_a_copy_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "store").mkdir()
    (source := Location.of("source")).write_bytes(b"rows")
    source.link_to(target := Location(Elsewhere(str(tmp_path / "store")), "target"))
    assert target.read_bytes() == b"rows"
    assert not (tmp_path / "target").exists()


def test_a_listing_has_each_data_file_with_its_size_and_time(tmp_path):
    folder = Location.of(str(tmp_path))
    for name in ("b", "a/z", "a.x", "_SUCCESS", ".hidden/c"):
        (folder / name).write_bytes(name.encode())
    listing = folder.listing()
    assert [(file.relative_to(folder), size) for file, size, _ in listing] == [("a/z", 3), ("a.x", 3), ("b", 1)]
    assert listing[2].modified.timestamp() == pytest.approx((tmp_path / "b").stat().st_mtime, abs=1e-3)
    assert ((folder / "b").listing(), (folder / "absent").listing()) == (listing[2:], [])


def test_two_writers_at_once_leave_one_whole_file(tmp_path):
    file = Location.of(str(tmp_path)) / "part.parquet"
    with file.table_writer(ONE.schema) as slow:
        slow.write_table(ONE)
        assert not file.exists()
        file.write_table(TWO)
        assert file.read_table() == TWO
    assert (file.read_table(), file.parent.children()) == (ONE, [file])


def test_a_writer_that_fails_leaves_the_file_as_it_was(tmp_path):
    (file := Location.of(str(tmp_path)) / "part.parquet").write_table(TWO)
    with pytest.raises(ValueError, match="schema"), file.table_writer(ONE.schema) as writer:
        writer.write_table(pa.table({"other": ["x"]}))
    assert (file.read_table(), file.parent.children()) == (TWO, [file])
