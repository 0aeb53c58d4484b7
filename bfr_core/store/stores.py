"""The kinds of place that hold files. A store says where it is and holds no secret, so it may travel to an executor."""

import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import ClassVar
from urllib.parse import urlsplit

import pyarrow.fs as arrow_fs
from pyarrow.fs import FileSelector, FileSystem, FileType

from bfr_core.errors import InputError

GCS_PATIENCE = timedelta(seconds=60)  # Arrow would try again for a quarter of an hour


@dataclass(frozen=True)
class Store:
    has_folders: ClassVar[bool] = False  # which can be made, and in which a file is renamed in one step
    writes_whole: ClassVar[bool] = False  # a file appears, or changes, only when its stream is closed

    @property
    def reader(self) -> FileSystem:
        return self.writer

    @property
    def writer(self) -> FileSystem:
        """With this process's own credentials."""
        return _connected(self)

    def connect(self) -> FileSystem:
        raise NotImplementedError

    def children(self, folder: str) -> set[str]:
        """The paths of the files and folders directly in it."""
        return {info.path for info in self.reader.get_file_info(FileSelector(folder, allow_not_found=True))}

    def delete_folder(self, folder: str) -> None:
        self.writer.delete_dir(folder)

    def address(self, path: str) -> str:
        """As a user writes it."""
        raise NotImplementedError

    def hadoop_address(self, path: str) -> str:
        """As Spark takes it, with no percent-encoding."""
        return self.address(path)


@cache
def _connected(store: Store) -> FileSystem:
    return store.connect()


@dataclass(frozen=True)
class Disk(Store):
    has_folders = True

    def connect(self) -> FileSystem:
        return arrow_fs.LocalFileSystem()

    def address(self, path: str) -> str:
        return path

    def hadoop_address(self, path: str) -> str:
        """A bare path would go to the cluster's default filesystem."""
        if path.startswith("//"):  # Hadoop merges the two slashes, and would use a folder of the present drive
            raise InputError(f"Spark cannot use {path}, which is on a network share. Give the share a drive letter.")
        return f"file:/{path.removeprefix('/')}"


@dataclass(frozen=True)
class Hdfs(Store):
    authority: str  # a name node or a name service; empty for the cluster's own
    has_folders = True

    def connect(self) -> FileSystem:
        os.environ.setdefault("LIBHDFS_OPTS", "-Xrs")  # else its Java takes over this process's signals
        host, _, port = self.authority.partition(":")
        try:
            return arrow_fs.HadoopFileSystem(host or "default", int(port or 0), replication=0)  # 0: as configured
        except OSError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Hadoop's client did not start for {self.address('')}: {cause}. Set JAVA_HOME and HADOOP_HOME, "
                "and CLASSPATH to what `hadoop classpath --glob` prints."
            ) from None

    def address(self, path: str) -> str:
        return f"hdfs://{self.authority}{path}"


@dataclass(frozen=True)
class Gcs(Store):
    emulator: str | None = None
    public: bool = False  # read with no credentials
    writes_whole = True

    @property
    def reader(self) -> FileSystem:
        return _gcs(self.emulator, anonymous=self.public)

    def connect(self) -> FileSystem:
        return _gcs(self.emulator, anonymous=False)

    def children(self, folder: str) -> set[str]:
        """Arrow's flat listing lacks each folder for which no marker was stored."""
        below = self.reader.get_file_info(FileSelector(folder, allow_not_found=True, recursive=True))
        return {f"{folder}/{info.path.removeprefix(f'{folder}/').partition('/')[0]}" for info in below}

    def delete_folder(self, folder: str) -> None:
        self.writer.delete_dir_contents(folder)
        if self.writer.get_file_info(folder).type == FileType.Directory:  # Arrow fails on one that has no marker
            self.writer.delete_dir(folder)

    def address(self, path: str) -> str:
        return f"gs://{path}"


@cache
def _gcs(emulator: str | None, *, anonymous: bool) -> FileSystem:
    if not emulator:
        return arrow_fs.GcsFileSystem(anonymous=anonymous, retry_time_limit=GCS_PATIENCE)
    scheme, _, host = emulator.rpartition("://")
    return arrow_fs.GcsFileSystem(
        anonymous=True, scheme=scheme or "http", endpoint_override=host, retry_time_limit=GCS_PATIENCE
    )


@dataclass(frozen=True)
class Azure(Store):
    """A path begins with the container."""

    host: str  # such as account.dfs.core.windows.net
    endpoint: str | None = None  # where the account is served instead

    def connect(self) -> FileSystem:
        account, _, domain = self.host.partition(".")
        options = {
            "dfs_storage_authority": f".{domain}",
            "blob_storage_authority": f".blob{domain.removeprefix('dfs')}",
        }
        if self.endpoint:
            url = urlsplit(self.endpoint)
            options = {f"{service}_storage_authority": url.netloc for service in ("blob", "dfs")}
            options |= {f"{service}_storage_scheme": url.scheme for service in ("blob", "dfs")}
        if key := os.environ.get("AZURE_STORAGE_KEY"):  # but no SAS token, which Arrow would quote in its errors
            options["account_key"] = key
        return arrow_fs.AzureFileSystem(account, **options)

    def address(self, path: str) -> str:
        container, slash, blob = path.partition("/")
        return f"abfss://{container}@{self.host}{slash}{blob}"
