"""A layer, read once in batches: summarised as it goes by, and spooled to disk in the form that the stages take."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from bfr.inputs.cells import FLOOR_WORDS, METRES_IN, as_sizes, as_text
from bfr.inputs.columns import ROLES
from bfr.inputs.formats.source import Source
from bfr.inputs.geometry_text import moved
from bfr.inputs.part import Part
from bfr_core.categories import Reading, read_category
from bfr_core.errors import InputError
from bfr_core.projection import WGS84, transform
from bfr_core.settings import LayerSettings
from bfr_core.storage import Location

PUBLISHED = ("buildings", "pois")
GEOMETRY = "(geometry)"  # among the user's own columns, until publishing settles the names
CELLS_PER_DEGREE = 100


class Layer:
    """`spool/raw` has the columns that bfr works on, and `spool/given` the user's own."""

    def __init__(
        self,
        name: str,
        sources: Sequence[Source],
        settings: LayerSettings,
        spool: Location,
        *,
        height_unit: str = "m",
        own_kinds: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self.settings, self.spool = name, settings, spool
        self.origin = sources[0].name + (f" and {len(sources) - 1} more" if len(sources) > 1 else "")
        self.parts = [Part(source, name, settings) for source in sources]
        self.columns, self.coordinates = self.parts[0].columns, self.parts[0].coordinates
        self.rows = 0
        self.missing: Counter[str] = Counter()  # by role
        self.unreadable: Counter[str] = Counter()  # by role
        self.categories: Counter[str] = Counter()
        self.readings: dict[str, Reading] = {}
        self.cells: Counter[complex] = Counter()  # rows by hundredth of a degree, as longitude + latitude·i
        self._own_kinds, self._height_unit = own_kinds or {}, METRES_IN[height_unit]
        self._batches: list[tuple[Part, Location]] = []
        self._spool()
        self._check_places()

    @property
    def reading(self) -> dict[str, object]:
        """All that decides how the files' bytes were read."""
        parts = [(part.columns, asdict(part.coordinates), part.source.encoding) for part in self.parts]
        options = {key: getattr(self.settings, key) for key in ("layer", "swap_axes", "encoding")}
        return {"parts": parts, "kinds": self._own_kinds, "unit": self._height_unit, **options}

    def read(self, *columns: str) -> Iterator[pa.Table]:
        return (file.read_table().select(columns) for _, file in self._batches)

    def by_file(self) -> Iterator["Layer"]:
        """A view of each file's rows."""
        for part in self.parts:
            view = copy(self)
            view.origin, view._batches = part.source.name, [batch for batch in self._batches if batch[0] is part]
            yield view

    def shapes(self, without: Sequence[str] = ()) -> Iterator[np.ndarray]:
        """The geometry as it was given, a batch at a time, without the rows of those kinds."""
        for table in self.read("geometry", *(["kind"] if without else [])):
            table = table.filter(~pc.field("kind").isin(without)) if without else table
            yield shapely.from_wkb(table["geometry"].to_numpy(), on_invalid="fix")

    def _spool(self) -> None:
        schema = self._given_schema() if self.name in PUBLISHED else None
        batches = ((part, table) for part in self.parts for table in part.source.read() if len(table))
        for number, (part, table) in enumerate(batches):
            geometry = pa.array(self._placed(part, *part.geometry(table)), pa.binary())
            file = f"part-{number:06}.parquet"
            (self.spool / "raw" / file).write_table(pa.table(self._raw(part, table) | {"geometry": geometry}))
            self._batches.append((part, self.spool / "raw" / file))
            if schema:
                own = table.rename_columns(self._own_names(part)).append_column(GEOMETRY, geometry)
                filled = [_column(own, field) for field in schema]
                (self.spool / "given" / file).write_table(pa.table(filled, names=schema.names).cast(schema))
            self.rows += len(table)
        if not self.rows:
            raise InputError(f"{self.origin} has no rows.")

    def _raw(self, part: Part, table: pa.Table) -> dict[str, object]:
        raw: dict[str, object] = {"row": np.arange(len(table)) + self.rows + 1}
        for role in ROLES[self.name]:
            text = raw[role] = part.values(table, role)
            self.missing[role] += text.null_count
            if role in ("height", "floors"):
                units, default = (METRES_IN, self._height_unit) if role == "height" else (FLOOR_WORDS, 1)
                raw[role] = sizes = pa.array(as_sizes(text, units, default), from_pandas=True)
                positive = pc.match_substring_regex(text, r"^[^-]*[1-9]")
                self.unreadable[role] += pc.sum(pc.and_(positive, sizes.is_null()), min_count=0).as_py()
            elif role == "category":
                raw |= self._read_categories(text)
        return raw

    def _read_categories(self, categories: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
        counts = {entry["values"]: entry["counts"] for entry in pc.value_counts(categories.drop_null()).to_pylist()}
        self.categories.update(counts)
        for category in counts.keys() - self.readings.keys():
            self.readings[category] = read_category(category, self.name, self._own_kinds)
        readings = [self.readings[category] for category in counts]
        positions = pc.index_in(categories, pa.array(list(counts), pa.string()))
        return {
            "kind": pa.array([reading.kind for reading in readings], pa.string()).take(positions),
            "anchor": pa.array([reading.anchor for reading in readings], pa.string()).take(positions),
        }

    def _placed(self, part: Part, wkb: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """The geometry in the layer's CRS, which is its first file's. Counts where it lies."""
        if part.coordinates.crs != self.coordinates.crs:
            wkb, shapes = moved(wkb, shapes, lambda xy: transform(xy, part.coordinates.crs, self.coordinates.crs))
        bounds = shapely.bounds(shapes)
        self.missing["geometry"] += int(np.isnan(bounds[:, 0]).sum())
        with np.errstate(invalid="ignore"):
            places = transform((bounds[:, :2] + bounds[:, 2:]) / 2, self.coordinates.crs, WGS84)
        on_earth = (np.abs(places) <= [360, 90]).all(axis=1)
        self.unreadable["order"] += int((~on_earth & (np.abs(places) <= [90, 180]).all(axis=1)).sum())
        cells, counts = np.unique(cell_of(places[on_earth]), return_counts=True)
        self.cells.update(dict(zip(cells.tolist(), counts.tolist(), strict=True)))
        return wkb

    def _check_places(self) -> None:
        placed, flag = self.rows - self.missing["geometry"], f"--{self.name}"
        if not self.parts[0].has_geometry or (self.name == "labels" and not placed):
            return
        if not placed:
            raise InputError(f"{self.origin} has no geometry that can be read.")
        if 2 * self.unreadable["order"] > placed:
            cure = f"Drop {flag}-swap-axes." if self.settings.swap_axes else f"Pass {flag}-swap-axes."
            raise InputError(f"{self.origin} has its latitudes where the longitudes belong. {cure}")
        if 2 * self.cells.total() < placed:
            raise InputError(
                f"{self.origin}: its coordinates do not fit its CRS, {CRS(self.coordinates.crs).name}. "
                f"Name the right one with {flag}-crs."
            )

    def _own_names(self, part: Part) -> list[str]:
        """A later file's columns take the first file's names, where the role or the spelling is the same."""
        first = {name.casefold(): name for name in self.parts[0].source.schema.names}
        by_role = {name: self.columns[role] for role, name in part.columns.items() if role in self.columns}
        names = part.source.schema.names
        renamed = [by_role.get(name, first.get(name.casefold(), name)) for name in names]
        return renamed if len(set(renamed)) == len(names) else names

    def _given_schema(self) -> pa.Schema:
        """Every file's columns, with what publishing needs to give the rows back as they came."""
        fields: dict[str, pa.Field] = {}
        for part in self.parts:
            for name, field in zip(self._own_names(part), part.source.schema, strict=True):
                is_geometry = field.name == part.columns.get("geometry")
                if not is_geometry or not (field.name == part.source.geometry or name.casefold() == "geometry"):
                    fields[name] = _widened(
                        fields.get(name), field.with_name(name).with_nullable(True), name == self.columns.get("id")
                    )

        stored = self.parts[0].source.schema.metadata or {}
        described = {key: json.loads(stored[key.encode()]) for key in ("geo", "pandas") if key.encode() in stored}
        others = {
            name: entry for name, entry in described.get("geo", {"columns": {}})["columns"].items() if name in fields
        }
        main = {"encoding": "WKB", "geometry_types": [], "crs": CRS(self.coordinates.crs).to_json_dict()}
        described["geo"] = {"version": "1.1.0", "columns": others | {GEOMETRY: main}}
        metadata = {key: json.dumps(value) for key, value in described.items()}
        return pa.schema([*fields.values(), (GEOMETRY, pa.binary())], metadata)


def cell_of(places: np.ndarray) -> np.ndarray:
    return np.floor(places * CELLS_PER_DEGREE) @ [1, 1j]


def _column(table: pa.Table, field: pa.Field) -> pa.ChunkedArray:
    if field.name not in table.column_names:
        return pa.nulls(len(table), field.type)
    values = table[field.name]
    return as_text(values) if field.type == pa.string() != values.type else values.cast(field.type, safe=False)


def _widened(known: pa.Field | None, new: pa.Field, is_id: bool) -> pa.Field:
    """A type that holds both files' values: text, if nothing else does."""
    if is_id and known and known.type != new.type:
        return pa.field(new.name, pa.string())
    try:
        return pa.unify_schemas([pa.schema([known or new]), pa.schema([new])], promote_options="permissive").field(0)
    except pa.ArrowException:
        return pa.field(new.name, pa.string())
