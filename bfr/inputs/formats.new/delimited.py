"""CSV and its cousins, as people and spreadsheets save them. Every cell is read as text."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice

import pyarrow as pa

from bfr.inputs.source import BATCH_ROWS, Source
from bfr_core.errors import InputError
from bfr_core.storage import Location

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines


def open_delimited(name: str, file: Location, encoding: str | None, known: Callable[[list[str]], int]) -> Source:
    """The header is the early line in which `known` counts the most column names, and it sets the separator."""

    def lines() -> Iterator[str]:
        try:
            with io.TextIOWrapper(file.fs.open_input_stream(file.path), encoding or "utf-8-sig", newline="") as text:
                yield from text
        except UnicodeError:
            raise InputError(
                f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding."
            ) from None
        except LookupError:
            raise InputError(f"{name}: {encoding!r} is not an encoding.") from None

    top = enumerate(islice(lines(), HEADER_WITHIN))
    readings = [(n, mark, next(csv.reader([line], delimiter=mark))) for n, line in top for mark in SEPARATORS]
    if not any(cell.strip() for *_, cells in readings for cell in cells):
        raise InputError(f"{name} is empty.")
    skipped, separator, header = max(readings, key=lambda reading: (known(reading[2]), len(reading[2]) > 1))
    schema = pa.schema([(cell.strip(), pa.string()) for cell in header])

    def rows() -> Iterator[list[str | None]]:
        reader = csv.reader(islice(lines(), skipped + 1, None), delimiter=separator, skipinitialspace=True, strict=True)
        line = skipped + 2
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(f"{name}, line {line}: more cells than the header has.")
                if any(cell.strip() for cell in cells):
                    yield [*cells, *[None] * len(header)][: len(header)]
                line = skipped + 2 + reader.line_num
        except csv.Error as error:
            raise InputError(f"{name}, line {line}: a quote is not closed where it should be ({error}).") from None

    def read() -> Iterator[pa.Table]:
        remaining = rows()
        while batch := list(islice(remaining, BATCH_ROWS)):
            yield pa.table(list(zip(*batch, strict=True)), schema)

    return Source(name, schema, read)
