"""The formats that GDAL reads: GeoPackage, Shapefile, GeoJSON, FlatGeobuf and File Geodatabase."""

import codecs
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from bfr.inputs.formats.encoding import encoding_of, undecodable
from bfr.inputs.formats.source import BATCH_ROWS, Source, choose_layer
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings
from bfr_core.storage import Location

CURVE_TYPES = range(8, 13)  # in WKB, from CircularString to MultiSurface
SAMPLE_ROWS = 20_000
NOT_DATA = ("layer_styles",)  # QGIS keeps its styles in a table of the GeoPackage


def open_vector(name: str, file: Location, settings: LayerSettings, role: str) -> Source:
    ending, guessed = file.name.lower().rpartition(".")[2], None
    with _explained(name, role):
        layers = [layer for layer, _ in pyogrio.list_layers(file.path) if layer not in NOT_DATA]
        options: dict[str, Any] = {"layer": choose_layer(name, layers, settings.layer, role)}
        if ending == "shp" and not _has_sidecar(file, ".dbf"):
            raise InputError(f"{name} has no .dbf beside it, so its columns are missing.")
        if ending == "shp" and (settings.encoding or not _has_sidecar(file, ".cpg")):
            encoding = encoding_of(_text_sample(file), settings.encoding, name, role).replace("ascii", "utf-8")
            options["encoding"] = encoding.upper().replace("ISO8859", "ISO-8859")
            guessed = None if settings.encoding or encoding == "utf-8" else encoding
        if "json" in ending:
            options["DATE_AS_STRING"] = "YES"  # GeoJSON has no dates, only text that looks like one
        info = pyogrio.read_info(file.path, **options)
        fids = pyogrio.raw.read(file.path, max_features=1, columns=[], return_fids=True, **options)[1]

    # A feature's number is an id if it has a column of its own, or if a GeoJSON file sets it.
    numbered = info["fid_column"] or ("json" in ending and fids.any() and "id" not in info["fields"])
    options["return_fids"] = bool(numbered) and info["fid_column"] not in info["fields"]
    expected = _count_lines(file) if info["driver"] == "GeoJSONSeq" else info["features"]
    return replace(read_vector(name, file, role, options, expected), encoding=guessed)


def read_vector(name: str, file: Location, role: str, options: dict[str, Any], expected: int = 0) -> Source:
    """GDAL passes over what it cannot read, so the rows are counted against those `expected`."""

    def opened() -> Any:
        return pyogrio.open_arrow(file.path, use_pyarrow=True, batch_size=BATCH_ROWS, **options)

    with _explained(name, role), opened() as (meta, batches):
        schema = batches.schema
        geometry = (meta["geometry_name"] or "wkb_geometry") if meta["geometry_type"] else None

    def read() -> Iterator[pa.Table]:
        rows = 0
        with _explained(name, role), opened() as (_, batches):
            for batch in batches:
                columns = {column: _whole_characters(batch[column]) for column in schema.names}
                if geometry and _has_curves(batch[geometry]):  # pyogrio's other reader turns them into lines
                    span = {"skip_features": rows, "max_features": len(batch), "columns": []}
                    columns[geometry] = pyogrio.raw.read(file.path, **options, **span)[2]
                rows += len(batch)
                yield pa.table(columns, schema)
        if rows < expected:
            raise InputError(f"{name} is damaged: only {rows:,} of its {expected:,} rows can be read.")

    return Source(name, schema, read, geometry, meta["crs"])


def _count_lines(file: Location) -> int:
    with Path(file.path).open("rb") as lines:
        # With record separators, a feature may take several lines.
        counts = np.array([(line.startswith(b"\x1e"), bool(line.strip())) for line in lines]).sum(axis=0)
    return int(counts[0] or counts[1])


def _has_curves(wkb: pa.Array) -> bool:
    types = pc.binary_slice(wkb.cast(pa.binary()), 1, 5).unique().drop_null().to_pylist()
    return any(int.from_bytes(code, "little") % 1000 in CURVE_TYPES for code in types)


def _whole_characters(values: pa.Array) -> pa.Array:
    """A Shapefile cuts text at a number of bytes, even within a character."""
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:
        cells = values.cast(pa.binary()).to_pylist()
        return pa.array([cell and codecs.utf_8_decode(cell, "strict", False)[0] for cell in cells], values.type)
    return values


def _has_sidecar(file: Location, suffix: str) -> bool:
    return any(other.name.lower() == file.name.lower()[:-4] + suffix for other in file.parent.children())


def _text_sample(shapefile: Location) -> bytes:
    """Field names and text as they are stored: Latin-1 gives every byte back."""
    meta, _, _, fields = pyogrio.raw.read(
        shapefile.path, encoding="ISO-8859-1", read_geometry=False, max_features=SAMPLE_ROWS
    )
    texts = {
        text
        for values in (meta["fields"], *fields)
        if values.dtype == object
        for text in values
        if isinstance(text, str)
    }
    return "\n".join(sorted(text for text in texts if not text.isascii())).encode("latin-1")


@contextmanager
def _explained(name: str, role: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of unclosed rings and measures, which ingest mends or rejects
            yield
    except UnicodeError:
        if name.lower().endswith(".shp"):
            raise undecodable(name, role) from None
        raise InputError(f"{name} is not UTF-8, which its format requires. Save it as UTF-8.") from None
    except (DataSourceError, DataLayerError, pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0].partition('; It might')[0]}") from None
