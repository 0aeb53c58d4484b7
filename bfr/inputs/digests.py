"""What tells one version of an input from another. Each file is looked at once in a run."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from bfr.inputs.formats import endings
from bfr.inputs.formats.files import files_behind, partition_of, readable
from bfr_core.store.many_files import in_threads
from bfr_core.store.storage import Location

MOST_HASHED = 256_000_000  # bytes of Parquet under one path
TAIL_BYTES = 1 << 16


class FileDigest(NamedTuple):
    partition: list[str]
    name: str
    digest: str  # the SHA-256, or a stamp


@dataclass
class Digests:
    has_boundary: bool = False
    total_bytes: int = 0
    _known: dict[str, list[FileDigest]] = field(default_factory=dict)

    def behind(self, path: str) -> list[FileDigest]:
        """Of every file whose bytes decide what the path holds."""
        if path not in self._known:
            with readable(path):
                files = files_behind(path)
                size = sum(in_threads(lambda file: file.fs.get_file_info(file.path).size, files))
                self.total_bytes += size
                # The driver would read for a digest alone what executors are to read, or what nobody is.
                is_too_much = size > MOST_HASHED or (self.has_boundary and not Location.of(path).is_local)

                def describe(file: Location) -> FileDigest:
                    is_stamped = is_too_much and endings.ending_of(file.name) in endings.PARQUET
                    return FileDigest(partition_of(file), file.name, _stamp(file) if is_stamped else file.digest())

                self._known[path] = in_threads(describe, files)
        return self._known[path]


def _stamp(file: Location) -> str:
    """From the size and the store's own tag for the content, or where it has none, the time and the last bytes."""
    with file.fs.open_input_file(file.path) as stream:
        size, version = stream.size(), stream.metadata().get("ETag")
        if not version:
            written = file.fs.get_file_info(file.path).mtime_ns
            version = b"%d" % written + stream.read_at(min(TAIL_BYTES, size), max(size - TAIL_BYTES, 0))
    return f"stamp-{hashlib.sha256(b'%d %b' % (size, version)).hexdigest()}"
