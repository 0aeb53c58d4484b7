"""What every format is opened as."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Source:
    name: str  # as the user would know it, for messages
    schema: pa.Schema
    read: Callable[[], Iterator[pa.Table]]  # batches, from the top each time
    geometry: str | None = None  # a column of WKB
    crs: str | None = None
