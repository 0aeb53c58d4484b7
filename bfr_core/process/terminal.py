"""Output that cannot fail the work: its reader may leave, and its terminal may know only ASCII."""

import errno
import io
import os
import sys
from typing import Any, TextIO

READER_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF, errno.EINVAL)  # the last is what Windows says


class _Outlet(io.FileIO):
    """Drops all that is written after a failure."""

    has_failed = False

    def write(self, content: Any) -> int:
        if not self.has_failed:
            try:
                return super().write(content)
            except OSError as error:
                self.has_failed = True
                if error.errno not in READER_LEFT:
                    raise
        return len(memoryview(content))


def make_output_safe() -> None:
    """Replaces the process's stdout and stderr. What their encoding lacks is written as an escape."""
    sys.stdout, sys.stderr = _safe(sys.stdout), _safe(sys.stderr)


def _safe(stream: TextIO | None) -> TextIO:
    if stream is None:  # closed from the start
        outlet, encoding = _Outlet(os.devnull, "w"), "utf-8"
    else:
        outlet, encoding = _Outlet(stream.fileno(), "w", closefd=False), stream.encoding
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True)
