"""A spatial layer: a source whose columns and CRS are known."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from bfr.inputs.columns import as_size, as_text, find_columns
from bfr.inputs.formats import fingerprint, open_source
from bfr_core.categories import read_category
from bfr_core.errors import InputError
from bfr_core.projection import WGS84, transform
from bfr_core.settings import LayerSettings

# (required, optional)
ROLES = {
    "buildings": ((), ("id", "height", "floors")),
    "pois": (("category",), ("id", "name")),
    "parcels": (("category",), ("id",)),
    "roads": (("category",), ("id",)),
}


class Layer:
    def __init__(self, name: str, settings: LayerSettings) -> None:
        required, optional = ROLES[name]
        self.name, self.roles = name, (*required, *optional)
        self.source = open_source(settings, self.roles)
        if self.source.geometry is None:
            raise InputError(f"{self.source.name} has no geometry. Give the {name} as GeoParquet.")
        self.columns = find_columns(self.source, required, optional)
        self.crs = self._checked_crs(settings.crs or self.source.crs)
        self.fingerprint = fingerprint(settings)
        self.rows, self.all_have_ids = 0, "id" in self.columns
        self.categories: Counter[str] = Counter()
        for table in self.source.read():
            self.rows += len(table)
            self.all_have_ids &= not self.text(table, "id").null_count
            counted = pc.value_counts(self.text(table, "category").drop_null()).to_pylist()
            self.categories.update({entry["values"]: entry["counts"] for entry in counted})
        if not self.rows:
            raise InputError(f"{self.source.name} has no rows.")
        self.readings = {category: read_category(category, name) for category in self.categories}

    def text(self, table: pa.Table, role: str) -> pa.ChunkedArray:
        return as_text(table[self.columns[role]] if role in self.columns else pa.chunked_array([pa.nulls(len(table))]))

    def places(self) -> Iterator[np.ndarray]:
        """The longitude and latitude of each row that has them."""
        for table in self.source.read():
            shapes = shapely.from_wkb(table[self.source.geometry].to_numpy(), on_invalid="fix")
            places = transform(shapely.bounds(shapes).reshape(-1, 2, 2).mean(axis=1), self.crs, WGS84)
            yield places[(np.abs(places) <= [360, 90]).all(axis=1)]

    def batches(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Each batch as it was given, and as Spark gets it."""
        categories = pa.array(list(self.readings), pa.string())
        kinds = pa.array([reading.kind for reading in self.readings.values()], pa.string())
        first_row, metadata = 1, self._metadata()
        for table in self.source.read():
            raw = {"row": np.arange(first_row, first_row + len(table))}
            for role in self.roles:
                raw[role] = as_size(self.text(table, role)) if role in ("height", "floors") else self.text(table, role)
            if "category" in raw:
                raw["kind"] = kinds.take(pc.index_in(raw["category"], categories))
            raw["geometry"] = table[self.source.geometry].cast(pa.binary())
            yield table.replace_schema_metadata(metadata), pa.table(raw)
            first_row += len(table)

    def _metadata(self) -> dict[str, str]:
        """What publishing needs to give the rows back as they came."""
        given = self.source.schema.metadata or {}
        others = json.loads(given[b"geo"])["columns"] if b"geo" in given else {}
        main = {"encoding": "WKB", "geometry_types": [], "crs": CRS(self.crs).to_json_dict()}
        roles = {"id": self.columns["id"] if self.all_have_ids else None, "name": self.columns.get("name")}
        described = {
            "geo": {"version": "1.1.0", "columns": others | {self.source.geometry: main}},
            "bfr": roles | {"geometry": self.source.geometry},
        } | ({"pandas": json.loads(given[b"pandas"])} if b"pandas" in given else {})
        return {key: json.dumps(value) for key, value in described.items()}

    def _checked_crs(self, crs: str | None) -> str:
        flag = f"--{self.name}-crs"
        if crs is None:
            raise InputError(
                f"{self.source.name} does not say what its CRS is. Name it with {flag}, such as EPSG:4326."
            )
        try:
            parsed = CRS(crs)
            Transformer.from_crs(parsed, WGS84)
        except ProjError:
            raise InputError(f"{self.source.name}: {crs[:60]!r} is no known CRS on Earth. Give {flag}.") from None
        if not (parsed.is_geographic or parsed.is_projected):
            raise InputError(f"{self.source.name}: the CRS {parsed.name!r} is not tied to the Earth. Give {flag}.")
        return parsed.to_string()
