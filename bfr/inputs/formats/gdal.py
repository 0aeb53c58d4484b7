"""The formats that GDAL reads: GeoPackage, Shapefile, GeoJSON, FlatGeobuf and File Geodatabase."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from bfr.inputs.formats.encoding import encoding_of, undecodable
from bfr.inputs.formats.source import BATCH_ROWS, Source, choose_layer
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings
from bfr_core.storage import Location

SAMPLE_ROWS = 20_000
NOT_DATA = ("layer_styles",)  # QGIS keeps its styles in a table of the GeoPackage


def open_vector(name: str, file: Location, settings: LayerSettings, role: str) -> Source:
    with _explained(name, role):
        layers = [layer for layer, _ in pyogrio.list_layers(file.path) if layer not in NOT_DATA]
        options: dict[str, Any] = {"layer": choose_layer(name, layers, settings.layer, role)}
        guessed = None
        if file.name.lower().endswith(".shp"):
            if settings.encoding or not _has_sidecar(file, ".cpg"):
                options["encoding"] = encoding_of(_text_sample(file), settings.encoding, name, role)
                options["encoding"] = options["encoding"].replace("ascii", "utf-8").upper()
                guessed = (
                    options["encoding"].lower() if options["encoding"] != "UTF-8" and not settings.encoding else None
                )
        elif "json" in file.name.lower().rpartition(".")[2]:
            options["DATE_AS_STRING"] = "YES"  # GeoJSON has no dates, only text that looks like one
        info = pyogrio.read_info(file.path, **options)
        options["return_fids"] = bool(info["fid_column"]) and info["fid_column"] not in info["fields"]
    return read_vector(name, file, role, options, guessed)


def read_vector(name: str, file: Location, role: str, options: dict[str, Any], guessed: str | None = None) -> Source:
    def opened() -> Any:
        return pyogrio.open_arrow(file.path, use_pyarrow=True, batch_size=BATCH_ROWS, **options)

    def read() -> Iterator[pa.Table]:
        with _explained(name, role), opened() as (_, batches):
            for batch in batches:
                try:
                    batch.validate(full=True)
                except pa.ArrowInvalid:
                    raise undecodable(name, role) from None
                yield pa.table(batch)

    with _explained(name, role), opened() as (meta, batches):
        geometry = (meta["geometry_name"] or "wkb_geometry") if meta["geometry_type"] else None
        return Source(name, batches.schema, read, geometry, meta["crs"], guessed)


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
        raise undecodable(name, role) from None
    except (DataSourceError, DataLayerError, pa.ArrowException, OSError) as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0].partition('; It might')[0]}") from None
