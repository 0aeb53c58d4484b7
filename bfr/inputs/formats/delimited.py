"""CSV and its cousins, as people and spreadsheets save them. Every cell is read as text."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from bfr.inputs.formats.encoding import encoding_of, undecodable
from bfr.inputs.formats.header import HEADER_WITHIN, column_names, header_score
from bfr.inputs.formats.source import BATCH_ROWS, Source
from bfr_core import limits
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings
from bfr_core.storage import Location

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 20
csv.field_size_limit(limits.MAX_LINE_LENGTH)  # an outline in one cell is longer than the default allows


def open_delimited(name: str, file: Location, settings: LayerSettings, role: str) -> Source:
    def stream() -> io.BufferedReader:
        return io.BufferedReader(
            file.fs.open_input_stream(file.path, "gzip" if file.name.lower().endswith(".gz") else None)
        )

    with stream() as top:
        encoding = encoding_of(top.read(SAMPLE_BYTES), settings.encoding, name, role)
    encoding = "utf-8-sig" if encoding in ("utf-8", "ascii") else encoding

    def lines() -> Iterator[str]:
        length = 0
        try:
            with io.TextIOWrapper(stream(), encoding, newline="") as text:
                while line := text.readline(limits.MAX_LINE_LENGTH):
                    length += len(line)
                    if len(line) == limits.MAX_LINE_LENGTH or length > limits.MAX_UNPACKED_BYTES:
                        raise InputError(f"{name} is past the limit on the length of a line or of a file.")
                    yield line
        except UnicodeError:
            raise undecodable(name, role) from None

    top_lines = enumerate(islice(lines(), HEADER_WITHIN))
    readings = [(n, mark, next(_reader(iter([line]), mark))) for n, line in top_lines for mark in SEPARATORS]
    if not any(cell.strip() for *_, cells in readings for cell in cells):
        raise InputError(f"{name} is empty.")
    skipped, separator, header = max(readings, key=lambda r: header_score(r[2], list(settings.columns.values())))
    while not header[-1].strip():
        header.pop()
    width, schema = len(header), pa.schema(dict.fromkeys(column_names(header), pa.string()))

    def rows() -> Iterator[list[str]]:
        reader, line = _reader(islice(lines(), skipped + 1, None), separator, strict=True), skipped + 2
        try:
            for cells in reader:
                if len(cells) != width:
                    if "".join(cells[width:]).strip():
                        raise InputError(f"{name}, line {line}: more cells than the header has. Is a quote missing?")
                    cells = (cells + [""] * width)[:width]
                if "".join(cells).strip() and cells != header:  # files that were joined repeat their header
                    yield cells
                line = skipped + 2 + reader.line_num
        except csv.Error as error:
            raise InputError(f"{name}, line {line}: a quote is not closed where it should be ({error}).") from None

    def read() -> Iterator[pa.Table]:
        remaining = rows()
        while batch := list(islice(remaining, BATCH_ROWS)):
            yield pa.table(list(zip(*batch, strict=True)), schema)

    guessed = settings.encoding is None and not encoding.startswith("utf")
    return Source(name, schema, read, encoding=encoding if guessed else None)


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> "csv._reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
