"""Everything that can be learned, and found wrong, before any long work."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bfr.inputs.labels import Labels, read_labels, read_scheme
from bfr.inputs.layer import Layer
from bfr_core.categories import CHINESE_PROVIDERS
from bfr_core.errors import InputError, listed
from bfr_core.kinds import UNKNOWN
from bfr_core.limits import MAX_CLASSES
from bfr_core.projection import Projection
from bfr_core.schemes import (
    BUILT_IN,
    FROM_LABELS,
    SEVEN,
    SIX,
    Scheme,
    choose_scheme,
    require_labels_in,
    scheme_of_labels,
)
from bfr_core.settings import LAYERS, SPATIAL_LAYERS, Settings
from bfr_core.storage import Location


@dataclass(frozen=True)
class Inputs:
    layers: dict[str, Layer]
    labels: Labels | None
    projection: Projection
    scheme: Scheme
    rule_scheme: Scheme  # the scheme, unless that maps no kinds
    locations: list[Location]
    notes: list[str]
    seconds: float

    @property
    def layer_fingerprints(self) -> dict[str, object]:
        return {name: layer.fingerprint for name, layer in self.layers.items()}

    def described(self) -> dict[str, Any]:
        layers = {
            name: {"path": layer.source.name, **layer.fingerprint, "crs": layer.crs, "columns": layer.columns}
            for name, layer in self.layers.items()
        }
        return layers | ({"labels": {"path": self.labels.name, **self.labels.fingerprint}} if self.labels else {})


def survey(settings: Settings) -> Inputs:
    start = time.perf_counter()
    layers = {name: Layer(name, given) for name in SPATIAL_LAYERS if (given := getattr(settings, name))}
    notes = [note for layer in layers.values() if (note := _unknown_categories(layer))]

    labels = None
    if settings.labels and settings.method == "beijing":
        notes.append("--method beijing uses no labels, so the given ones were ignored.")
    elif settings.labels:
        labels = read_labels(settings.labels)
        _check_labels(labels, layers["buildings"], settings)
    elif settings.method == "nanjing" and settings.until in (None, "train"):
        raise InputError("--method nanjing learns from labels. Give them with --labels.")

    usual = _usual_scheme(layers)
    scheme = _scheme(settings.scheme, usual, labels)
    return Inputs(
        layers,
        labels,
        _projection(layers.get("buildings") or layers["pois"]),
        scheme,
        scheme if scheme.class_of else usual,
        [Location.of(given.path) for name in LAYERS if (given := getattr(settings, name))],
        notes,
        round(time.perf_counter() - start, 1),
    )


def _projection(layer: Layer) -> Projection:
    """Around the whole degree that holds the most rows, which no stray row can move."""
    cells: Counter[tuple[float, float]] = Counter()
    for places in layer.places():
        found, counts = np.unique(np.floor(places) @ [1, 1j], return_counts=True)
        cells.update({(cell.real, cell.imag): count for cell, count in zip(found, counts, strict=True)})
    if not cells:
        raise InputError(
            f"{layer.source.name} has no geometry that lies on the Earth in its CRS, {layer.crs[:40]}. "
            f"If that is not its CRS, give --{layer.name}-crs."
        )
    west, south = max(sorted(cells), key=lambda cell: cells[cell])
    return Projection.around(west + 0.5, south + 0.5)


def _unknown_categories(layer: Layer) -> str | None:
    unknown = Counter({c: count for c, count in layer.categories.items() if layer.readings[c].kind == UNKNOWN})
    found = f"{unknown.total():,} of {layer.rows:,} {layer.name} have a category that no table knows"
    names = listed(category for category, _ in unknown.most_common())
    if 2 * unknown.total() > layer.rows:
        raise InputError(f"{layer.source.name}: {found}: {names}. Give Amap or Baidu codes, or OSM key=value.")
    return f"{found}, and type nothing: {names}." if unknown else None


def _check_labels(labels: Labels, buildings: Layer, settings: Settings) -> None:
    ids = pa.array(labels.rows["id"].dropna(), pa.string())
    if not any(pc.any(pc.is_in(buildings.text(table, "id"), ids)).as_py() for table in buildings.source.read()):
        raise InputError(
            f"{labels.name}: no label matches a building in {buildings.source.name}. "
            f"The labels' ids are {listed(ids.to_pylist(), 3) or 'empty'}."
        )
    if len(labels.counts) > MAX_CLASSES:
        raise InputError(f"{labels.name} has {len(labels.counts):,} different labels. The limit is {MAX_CLASSES}.")
    if settings.method == "nanjing" and len(labels.counts) < 2:
        raise InputError(f"{labels.name}: --method nanjing needs labels of two classes or more.")


def _usual_scheme(layers: dict[str, Layer]) -> Scheme:
    layer = layers.get("pois") or layers.get("parcels")
    if layer is None:
        return SIX
    chinese = sum(
        n for category, n in layer.categories.items() if layer.readings[category].provider in CHINESE_PROVIDERS
    )
    return SEVEN if 2 * chinese > layer.categories.total() else SIX


def _scheme(choice: str | None, usual: Scheme, labels: Labels | None) -> Scheme:
    if choice is None:
        return choose_scheme(usual, labels.counts, labels.name) if labels else usual
    if choice == FROM_LABELS:
        if labels is None:
            raise InputError(f"--scheme {FROM_LABELS} needs --labels, and a method that uses them.")
        return scheme_of_labels(labels.counts)
    if choice not in BUILT_IN and not Location.of(choice).exists():
        raise InputError(f"The scheme {choice!r} is none of {', '.join(BUILT_IN)} and {FROM_LABELS}, and is no file.")
    scheme = BUILT_IN.get(choice) or read_scheme(choice)
    if labels:
        require_labels_in(scheme, labels.counts, labels.name)
    return scheme
