"""A path on a pyarrow filesystem, so that nothing else needs to know where a run folder lives."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import Any, NamedTuple, Self
from uuid import uuid4
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, copy_files

from bfr_core.errors import InputError, is_denied
from bfr_core.store.addresses import resolve
from bfr_core.store.stores import Disk, Store

Arrays = dict[str, np.ndarray]
ROOT = re.compile(r"|[A-Za-z]:|//[^/]+/[^/]+")  # without its last slash: that of POSIX, a drive or a share
# What zipfile and NumPy raise, by which byte is wrong. A RuntimeError is for a flag that says "encrypted".
DAMAGED_ARRAYS = (BadZipFile, ZlibError, EOFError, RuntimeError, SyntaxError, TokenError, ValueError, OSError)


class Listed(NamedTuple):
    file: "Location"
    size: int  # bytes
    modified: datetime


@dataclass(frozen=True, eq=False)
class Location:
    """It may travel in a Spark task: the executor reaches the same store, with its own credentials."""

    store: Store
    path: str

    @classmethod
    def of(cls, path_or_uri: str) -> Self:
        """The location of a path or an address. That of a bucket costs a request or two, to learn how it is reached."""
        return cls(*resolve(path_or_uri))

    @property
    def fs(self) -> FileSystem:
        """For reading. Where a bucket is public it has no credentials, so write through this class's methods."""
        return self.store.reader

    @property
    def is_local(self) -> bool:
        """Whether `path` is one that this machine's own calls take."""
        return isinstance(self.store, Disk)

    def at(self, path: str) -> "Location":
        """Another path in the same store."""
        return Location(self.store, path)

    def __truediv__(self, name: str) -> "Location":
        return self.at(self._prefix + name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Location) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return self.store.address(self.path)

    @property
    def hadoop_address(self) -> str:
        return self.store.hadoop_address(self.path)

    @property
    def _prefix(self) -> str:
        return f"{self.path.removesuffix('/')}/"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        """A root, a drive, a share and a bucket are their own."""
        above = self.path.rpartition("/")[0]
        if "/" not in self.path:
            return self
        return self.at(f"{above}/" if ROOT.fullmatch(above) else above)

    def exists(self) -> bool:
        return self._kind() != FileType.NotFound

    def is_folder(self) -> bool:
        return self._kind() == FileType.Directory

    def _kind(self) -> FileType:
        """A role that is limited to a prefix may ask neither about its bucket nor about the prefix's own name."""
        if "/" not in self.path:
            return FileType.Directory
        try:
            return self.fs.get_file_info(self.path).type
        except OSError as error:
            if not is_denied(error):
                raise
        if self._infos():
            return FileType.Directory
        try:
            return FileType.File if self in self.parent.children() else FileType.NotFound
        except OSError as error:
            if not is_denied(error):
                raise
        return FileType.NotFound

    def _infos(self, *, recursive: bool = False) -> list[FileInfo]:
        return self.fs.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=recursive))

    def holds(self, other: "Location") -> bool:
        """Whether the other is this location or lies below it."""
        return f"{other}/".startswith(f"{str(self).removesuffix('/')}/")

    def relative_to(self, folder: "Location") -> str:
        return self.path.removeprefix(folder._prefix)

    def children(self) -> list["Location"]:
        return [self.at(path) for path in sorted(self.store.children(self.path))]

    def listing(self) -> list[Listed]:
        """This file, or the files below this folder, in order. Names that start with `.` or `_` are bookkeeping."""
        match self._kind():
            case FileType.NotFound:
                return []
            case FileType.Directory:
                below = self._infos(recursive=True)
                files = {tuple(info.path.removeprefix(self._prefix).split("/")): info for info in below if info.is_file}
                infos = [files[parts] for parts in sorted(files) if not any(part[:1] in "._" for part in parts)]
            case _:
                infos = [self.fs.get_file_info(self.path)]
        return [Listed(self.at(info.path), info.size, info.mtime) for info in infos]

    def files(self) -> list["Location"]:
        """The files of `listing`."""
        return [listed.file for listed in self.listing()]

    def modified(self) -> dict[str, datetime]:
        """When each file in this folder was last written."""
        return {info.base_name: info.mtime for info in self._infos() if info.is_file}

    def make_folder(self) -> None:
        if self.store.has_folders:
            self.store.writer.create_dir(self.path)

    def touch(self) -> None:
        self.parent.make_folder()
        self.store.writer.open_output_stream(self.path).close()

    def delete(self) -> None:
        match self._kind():
            case FileType.Directory:
                self.store.delete_folder(self.path)
            case FileType.File | FileType.Unknown:
                with suppress(FileNotFoundError):  # another process may be quicker
                    self.store.writer.delete_file(self.path)

    def move_to(self, target: "Location") -> None:
        """In an object store, only a file can be moved, and it is copied."""
        target.parent.make_folder()
        if self.store.has_folders:
            self.store.writer.move(self.path, target.path)
        else:
            self.copy_to(target)
            self.store.writer.delete_file(self.path)

    def copy_to(self, target: "Location") -> None:
        target.parent.make_folder()
        if self.store == target.store:
            self.store.writer.copy_file(self.path, target.path)
        else:
            copy_files(self.path, target.path, source_filesystem=self.fs, destination_filesystem=target.store.writer)

    def link_to(self, target: "Location") -> None:
        """Make a copy, which takes no room where the filesystem has hard links."""
        target.parent.make_folder()
        if self.is_local and target.is_local:
            with suppress(OSError):
                return os.link(self.path, target.path)
        return self.copy_to(target)

    def digest(self) -> str:
        """The SHA-256 of the file, in hexadecimal."""
        with self.fs.open_input_file(self.path) as stream:
            digest = hashlib.sha256()
            while block := stream.read(1 << 22):
                digest.update(block)
        return digest.hexdigest()

    def read_bytes(self) -> bytes:
        with self.fs.open_input_file(self.path) as stream:
            return stream.read()

    def write_bytes(self, content: bytes) -> None:
        """Write the file whole or not at all, since other steps take its presence to mean that it is complete."""
        with self._drafted() as draft, self.store.writer.open_output_stream(draft.path, compression=None) as stream:
            stream.write(content)

    @contextmanager
    def _drafted(self) -> Iterator["Location"]:
        """Where to write this file. Each writer has a draft of its own, since Spark may run a task twice at once."""
        if self.store.writes_whole:
            yield self
            return
        self.parent.make_folder()
        draft = self.parent / f".{self.name[:50]}.{uuid4().hex[:12]}.draft"
        try:
            yield draft
            draft.move_to(self)
        except BaseException:
            with suppress(OSError):
                draft.delete()
            raise

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n")

    def read_arrays(self, max_bytes: float = np.inf) -> Arrays:
        """The arrays of an .npz file, by name. Raises InputError if it is damaged, or unpacks to over `max_bytes`."""
        with self.fs.open_input_file(self.path) as stream:
            try:
                with ZipFile(stream) as archive:
                    if sum(member.file_size for member in archive.infolist()) <= max_bytes:
                        return {
                            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                            for name in archive.namelist()
                        }
            except DAMAGED_ARRAYS as error:
                raise InputError(f"{self} is damaged.") from error
        raise InputError(f"{self} unpacks to more than {max_bytes:,} bytes.")

    def write_arrays(self, arrays: Arrays) -> None:
        np.savez_compressed(content := io.BytesIO(), **arrays)  # type: ignore[arg-type]
        self.write_bytes(content.getvalue())

    def dataset(self) -> ds.Dataset:
        return ds.dataset(self.path, filesystem=self.fs, format="parquet")

    def read_table(self) -> pa.Table:
        return pq.ParquetFile(self.path, filesystem=self.fs).read()

    @contextmanager
    def table_writer(self, schema: pa.Schema, **options: Any) -> Iterator[pq.ParquetWriter]:
        """The file appears whole when the block ends, and not at all after an error. `options` are ParquetWriter's."""
        if not self.store.writes_whole:
            with self._drafted() as draft, pq.ParquetWriter(draft.path, schema, self.store.writer, **options) as writer:
                yield writer
            return
        # Arrow cannot abandon an upload: closing the stream would publish the rows so far.
        with TemporaryDirectory(prefix="bfr-") as scratch:
            with (spool := Location.of(scratch) / "table").table_writer(schema, **options) as writer:
                yield writer
            spool.copy_to(self)

    def write_table(self, table: pa.Table, **options: Any) -> None:
        with self.table_writer(table.schema, **options) as writer:
            writer.write_table(table)
