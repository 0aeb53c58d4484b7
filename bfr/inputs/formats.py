"""Open a file by its format."""

from collections.abc import Sequence

from bfr.inputs.columns import count_known
from bfr.inputs.delimited import open_delimited
from bfr.inputs.geoparquet import open_parquet
from bfr.inputs.source import Source
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings
from bfr_core.storage import Location


def open_source(settings: LayerSettings, roles: Sequence[str]) -> Source:
    location = Location.of(settings.path)
    if not location.exists():
        raise InputError(f"{settings.path} does not exist.")
    if location.name.lower().endswith((".csv", ".tsv", ".txt")):
        return open_delimited(settings.path, location, settings.encoding, lambda names: count_known(names, roles))
    return open_parquet(settings.path, location)


def fingerprint(settings: LayerSettings) -> dict[str, object]:
    return {"sha256": [file.digest() for file in Location.of(settings.path).files()], "crs": settings.crs}
