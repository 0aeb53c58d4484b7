"""Everything that can be learned, and found wrong, before any long work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from tempfile import TemporaryDirectory

import shapely

from bfr.inputs import findings, tables
from bfr.inputs.alignment import check_alignment
from bfr.inputs.boundary import box_source, outline
from bfr.inputs.extent import fit_projection
from bfr.inputs.formats.files import expand, files_behind, open_sources
from bfr.inputs.formats.osm import Extract
from bfr.inputs.formats.source import Source
from bfr.inputs.labels import Labels, gather, osm_rows, rows_of
from bfr.inputs.layer import Layer
from bfr_core import schemes
from bfr_core.categories import CHINESE_PROVIDERS
from bfr_core.errors import InputError
from bfr_core.projection import Projection
from bfr_core.schemes import Scheme
from bfr_core.settings import BOX, SPATIAL_LAYERS, LabelSettings, LayerSettings, Settings
from bfr_core.storage import Location


@dataclass(frozen=True)
class Inputs:
    layers: dict[str, Layer]
    labels: Labels | None
    projection: Projection
    boundary: shapely.Geometry | None  # in the projection
    scheme: Scheme
    rule_scheme: Scheme  # the scheme, unless that maps no kinds
    fingerprints: dict[str, dict[str, object]]  # by layer: its files' digests, and how they were read
    locations: list[Location]
    notes: list[str]
    seconds: float

    @property
    def all_layers(self) -> list[Layer]:
        return [*self.layers.values(), *(self.labels.files if self.labels else ())]

    @property
    def spatial_fingerprints(self) -> dict[str, object]:
        return {name: value for name, value in self.fingerprints.items() if name != "labels"}


@contextmanager
def survey(
    settings: Settings, *, pois_only: bool = False, found: Callable[[Layer], None] = lambda _: None
) -> Iterator[Inputs]:
    """The layers stay spooled in a temporary folder until the context ends. `found` hears of each as it is read."""
    with TemporaryDirectory(prefix="bfr-") as scratch:
        yield _survey(settings, _Reader(settings, Location.of(scratch), found), pois_only)


def _survey(settings: Settings, reader: "_Reader", pois_only: bool) -> Inputs:
    start, main = time.perf_counter(), "pois" if pois_only else "buildings"
    if not (settings.osm or getattr(settings, main)):
        raise InputError(f"Give the {main} with --{main}, or an OpenStreetMap extract with --osm.")
    names = ("pois", "roads") if pois_only else SPATIAL_LAYERS
    layers = {name: layer for name in names if (layer := reader.layer(name))}
    if main not in layers:
        raise InputError(f"{settings.osm} holds no {main}.")

    usual = _usual_scheme(layers)
    chosen = _named_scheme(settings.scheme, reader)
    labels = None if pois_only else _labels(settings, reader, layers[main], chosen or usual)
    scheme = _scheme(settings.scheme, chosen, usual, labels)
    rule_scheme = scheme if scheme.class_of else usual

    limit = reader.layer("boundary")
    projection = fit_projection(layers[main], limit)
    boundary = outline(limit, projection) if limit else None
    if limit:
        reader.fingerprints["boundary"] |= {"given": limit.settings.path, "context": settings.context}
    if settings.check_alignment and not pois_only:
        others = [*layers.values(), *(labels.files if labels else ())]
        reader.notes += check_alignment(layers[main], [o for o in others if o is not layers[main] and o.cells])
    if "pois" in layers:
        reader.notes += findings.poi_notes(layers["pois"], rule_scheme)
    seconds = round(time.perf_counter() - start, 1)
    return Inputs(
        layers,
        labels,
        projection,
        boundary,
        scheme,
        rule_scheme,
        reader.fingerprints,
        reader.locations,
        reader.notes,
        seconds,
    )


@dataclass
class _Reader:
    """Opens layers, and keeps account of the files that it has read."""

    settings: Settings
    scratch: Location
    found: Callable[[Layer], None]
    fingerprints: dict[str, dict] = field(default_factory=dict)
    locations: list[Location] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spools: int = 0

    def __post_init__(self) -> None:
        self.extract = Extract(self.settings.osm, self.scratch) if self.settings.osm else None

    def layer(self, name: str) -> Layer | None:
        """From the user's files, else from the extract."""
        given = getattr(self.settings, name) or LayerSettings()
        if name == "boundary" and len(given.path) == 1 and BOX.fullmatch(given.path[0]):
            return self._read(name, [box_source(given.path[0])], given, [])
        return self.from_files(name, given) if given.path else self.from_extract(name, given)

    def from_files(self, name: str, given: LayerSettings, opened_as: LayerSettings | None = None) -> Layer:
        paths, role = expand(given.path), "buildings" if opened_as else name
        sources = [source for path in paths for source in open_sources(path, opened_as or given, role, self.scratch)]
        return self._read(name, sources, given, paths)

    def from_extract(self, name: str, given: LayerSettings) -> Layer | None:
        if self.extract is None or name == "boundary" or not (source := self.extract.source(name)):
            return None
        return self._read(name, [source], given, [self.extract.path])

    def table(self, path: str) -> str:
        self.locations.append(Location.of(path))
        return path

    def _read(self, name: str, sources: list[Source], given: LayerSettings, paths: list[str]) -> Layer:
        self.spools += 1
        layer = Layer(
            name,
            sources,
            given,
            self.scratch / f"layer-{self.spools}",
            height_unit=self.settings.height_unit if name == "buildings" and given.path else "m",
            own_kinds=tables.read_kinds(self.table(given.categories), name, self.scratch) if given.categories else None,
        )
        self.found(layer)
        self.notes += findings.layer_notes(layer)
        self.locations += map(Location.of, paths)
        known = self.fingerprints.setdefault(name, {"sha256": [], "readings": []})
        known["sha256"] += [file.digest() for path in paths for file in files_behind(path)]
        known["readings"].append(layer.reading)
        return layer


def _labels(settings: Settings, reader: _Reader, buildings: Layer, scheme: Scheme) -> Labels | None:
    given = settings.labels or LabelSettings()
    if settings.method == "beijing":
        reader.locations += map(Location.of, given.path)
        if settings.labels or settings.osm:
            reader.notes.append("--method beijing uses no labels, so the given ones were ignored.")
        return None

    renames = tables.read_label_map(reader.table(given.map), reader.scratch) if given.map else {}
    files, rows = [], []
    if given.column:
        if not buildings.settings.path:
            raise InputError("--labels-column names a column of --buildings, which is not given.")
        kept = {role: name for role, name in buildings.settings.columns.items() if role not in ("height", "floors")}
        own = replace(
            buildings.settings, columns={"id": buildings.columns.get("id", "none")} | kept | {"label": given.column}
        )
        files.append(reader.from_files("labels", own, opened_as=buildings.settings))
        rows.append(rows_of(files[-1], renames, optional=True))
    for path in expand(given.path):
        files.append(reader.from_files("labels", replace(given, path=(path,))))
        rows.append(rows_of(files[-1], renames))
    if not files and (file := reader.from_extract("labels", given)) and len(tagged := osm_rows(file, scheme, renames)):
        files, rows = [file], [tagged]
        reader.fingerprints["labels"]["scheme"] = asdict(scheme)

    labels = gather(files, rows, buildings) if files else None
    if labels:
        reader.fingerprints["labels"]["renames"] = renames
    if settings.method == "nanjing" and labels is None and settings.until in (None, "train"):
        raise InputError("--method nanjing learns from labels. Give them with --labels.")
    if settings.method == "nanjing" and labels and len(labels.counts) < 2:
        raise InputError(f"{labels.origin}: --method nanjing needs labels of two classes or more.")
    return labels


def _usual_scheme(layers: dict[str, Layer]) -> Scheme:
    layer = layers.get("pois") or layers.get("parcels")
    return schemes.SEVEN if layer and findings.provider(layer) in CHINESE_PROVIDERS else schemes.SIX


def _named_scheme(choice: str | None, reader: _Reader) -> Scheme | None:
    if choice in (None, schemes.FROM_LABELS):
        return None
    if choice in schemes.BUILT_IN:
        return schemes.BUILT_IN[choice]
    if not Location.of(str(choice)).exists():
        names = ", ".join((*schemes.BUILT_IN, schemes.FROM_LABELS))
        raise InputError(f"The scheme {choice!r} is none of {names}, and is no file.")
    return tables.read_scheme(reader.table(str(choice)), reader.scratch)


def _scheme(choice: str | None, named: Scheme | None, usual: Scheme, labels: Labels | None) -> Scheme:
    if labels is None:
        if choice == schemes.FROM_LABELS:
            raise InputError(f"--scheme {schemes.FROM_LABELS} needs labels, and a method that uses them.")
        return named or usual
    if named:
        schemes.require_labels_in(named, labels.counts, labels.origin)
        return named
    return (
        schemes.scheme_of_labels(labels.counts)
        if choice
        else schemes.choose_scheme(usual, labels.counts, labels.origin)
    )
