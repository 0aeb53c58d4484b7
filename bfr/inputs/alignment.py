"""Do the layers lie on each other? A shift between them gives a map that is confident and wrong.

POIs fall on footprints, and roads and parcel outlines between them. How often says little, since a dense city
is half roof. So each probe is compared with controls a few houses away, and that excess is compared between
the datums that the layers might be in.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from bfr.inputs.layer import CELLS_PER_DEGREE, Layer, cell_of
from bfr_core import datums
from bfr_core.errors import InputError
from bfr_core.kinds import OUTDOORS
from bfr_core.projection import WGS84, transform

METRES_PER_DEGREE = 111_000
PROBES = 3_000
PROBE_SPACING = 20 / METRES_PER_DEGREE  # a pile of POIs is one piece of evidence
CONTROLS, CONTROL_DISTANCE = 4, (20, 70)
NEAR_CELLS = 2  # more than any datum shifts
FILES_PROBED = 12  # a layer of more files is tested only as a whole
SURE = 4  # standard errors
FEW_ROWS, FAR_DEGREES = 20, 0.5
ENOUGH_TO_DOUBT = 300


class Guess(NamedTuple):
    footprints: str  # a datum
    layer: str
    swapped: bool = False


@dataclass(frozen=True)
class Fit:
    excess: float  # of probes that fall as they should, over their controls
    error: float
    probes: int

    @property
    def certainty(self) -> float:
        return self.excess / self.error

    def beats(self, other: "Fit") -> bool:
        lead = (self.excess - other.excess) / np.hypot(self.error, other.error)
        return self.certainty > SURE and lead > SURE * 0.75 and self.excess > 2 * other.excess


def check_alignment(footprints: Layer, layers: list[Layer]) -> list[str]:
    """Raise if a layer is out of place. Returns notes on those that fit poorly under every guess."""
    near, trials = _dilated(np.array(list(footprints.cells))), {}
    files = [file for layer in layers if 1 < len(layer.parts) <= FILES_PROBED for file in layer.by_file()]
    for layer in (*layers, *files):
        probes = {swapped: _probes(layer, near, swapped) for swapped in (False, True)}
        if not len(probes[False]) and layer in layers:
            _explain_absence(footprints, layer, near, len(probes[True]))
        for guess in _guesses(footprints, layer, probes):
            trials[layer, guess] = _as_footprints_see(probes[guess.swapped], guess, footprints)

    fits: dict[Layer, dict[Guess, Fit]] = {layer: {} for layer in (*layers, *files)}
    for (layer, guess), hits in _hits(footprints, trials).items():
        fits[layer][guess] = _fit(hits, wanted=layer.name in ("pois", "labels"))
    given = {layer: fit[_as_given(footprints, layer)] for layer, fit in fits.items()}
    shifted = [layer for layer in fits if any(fit.beats(given[layer]) for fit in fits[layer].values())]
    if whole := [layer for layer in shifted if layer in layers]:
        raise _shifted(footprints, {layer: fits[layer] for layer in layers}, whole)
    if shifted:
        raise InputError(
            f"{shifted[0].origin} is shifted against the footprints, and the other files of {shifted[0].name} are not. "
            "Convert them to one datum."
        )
    return [
        f"The POIs fall on footprints no more often than chance would have it. Check the CRS of {layer.origin}."
        for layer, fit in given.items()
        if layer.name == "pois" and layer in layers and fit.probes >= ENOUGH_TO_DOUBT and fit.certainty < 2
    ]


def _as_given(footprints: Layer, layer: Layer) -> Guess:
    return Guess(footprints.coordinates.datum, layer.coordinates.datum)


def _guesses(footprints: Layer, layer: Layer, probes: Mapping[bool, np.ndarray]) -> list[Guess]:
    given = _as_given(footprints, layer)
    chinese = (
        [Guess(own, other) for own, other in product(datums.DATUMS, repeat=2)]
        if datums.in_china(probes[False]).any()
        else []
    )
    swapped = [given._replace(swapped=True)] if len(probes[True]) else []
    return list(dict.fromkeys([given, *chinese, *swapped]))


def _dilated(cells: np.ndarray) -> np.ndarray:
    steps = np.arange(-NEAR_CELLS, NEAR_CELLS + 1)
    return np.unique(cells[:, None] + (steps[:, None] + 1j * steps).ravel())


def _probes(layer: Layer, near: np.ndarray, swapped: bool) -> np.ndarray:
    """A sample, whatever the order of the rows, of the layer's places near the footprints."""
    kept = pd.DataFrame({"x": [], "y": [], "lot": pd.Series(dtype="uint64")})
    cells = np.array(list(layer.cells))
    if (
        swapped
        and layer.coordinates.crs in (WGS84, "EPSG:4326")
        and not np.isin(cells.imag + 1j * cells.real, near).any()
    ):
        return np.empty((0, 2))
    for shapes in layer.shapes(without=OUTDOORS if layer.name == "pois" else ()):
        xy = shapely.get_coordinates(_probe_points(shapes, layer.name))
        places = transform(xy[:, ::-1] if swapped else xy, layer.coordinates.crs, WGS84)
        places = places[np.isfinite(places).all(axis=1)]
        found = pd.DataFrame(places[pd.Index(near).get_indexer(cell_of(places)) >= 0], columns=["x", "y"])
        found["lot"] = pd.util.hash_pandas_object(found // PROBE_SPACING, index=False)
        kept = pd.concat([kept, found]).sort_values(["lot", "x", "y"]).drop_duplicates("lot").head(PROBES)
    return kept[["x", "y"]].to_numpy()


def _probe_points(shapes: np.ndarray, layer: str) -> np.ndarray:
    if layer in ("pois", "labels"):
        return shapes if (shapely.get_type_id(shapes) <= 0).all() else shapely.centroid(shapes)
    parts = shapely.get_parts(shapes)
    lines = np.concatenate([shapely.get_rings(parts), parts[shapely.get_type_id(parts) == 1]])
    return shapely.line_interpolate_point(lines[:, None], [0.1, 0.35, 0.6, 0.85], normalized=True).ravel()


def _as_footprints_see(probes: np.ndarray, guess: Guess, footprints: Layer) -> np.ndarray:
    """Each probe and then its controls, in the footprints' own coordinates."""
    places = datums.from_wgs84(datums.to_wgs84(probes, guess.layer), guess.footprints)
    rng = np.random.default_rng(0)
    turns = (rng.random((len(places), 1)) + np.arange(CONTROLS)) / CONTROLS
    steps = rng.uniform(*CONTROL_DISTANCE, turns.shape) * np.exp(2j * np.pi * turns) / METRES_PER_DEGREE
    offsets = np.stack([steps.real / np.cos(np.radians(places[:, 1:])), steps.imag], axis=2)
    spots = places[:, None] + np.pad(offsets, ((0, 0), (1, 0), (0, 0)))
    return transform(spots.reshape(-1, 2), WGS84, footprints.coordinates.crs)


def _hits(footprints: Layer, trials: Mapping[tuple[Layer, Guess], np.ndarray]) -> dict[tuple[Layer, Guess], np.ndarray]:
    if not trials:
        return {}
    spots = np.concatenate(list(trials.values()))
    tree, hit = shapely.STRtree(shapely.points(spots)), np.zeros(len(spots), bool)
    for shapes in footprints.shapes():
        shape, spot = tree.query(shapes)
        hit[spot[shapely.intersects_xy(shapes[shape], spots[spot])]] = True
    pieces = np.split(hit, np.cumsum([len(trial) for trial in trials.values()])[:-1])
    return {trial: piece.reshape(-1, CONTROLS + 1) for trial, piece in zip(trials, pieces, strict=True)}


def _fit(hits: np.ndarray, wanted: bool) -> Fit:
    hits = hits[hits.any(axis=1)]  # open country tells nothing
    excess = (hits[:, 0] - hits[:, 1:].mean(axis=1)) * (1 if wanted else -1)
    count = max(len(excess), 1)
    # Measured about zero, so that a handful of probes that happen to agree is not taken for certainty.
    return Fit(excess.sum() / count, max(np.sqrt((excess**2).sum()), 0.1) / count, len(excess))


def _explain_absence(footprints: Layer, layer: Layer, near: np.ndarray, swapped_probes: int) -> None:
    if swapped_probes:
        raise InputError(
            f"{layer.origin} meets {footprints.origin} only with its axes swapped. "
            f"Pass --{layer.name}-swap-axes, or --buildings-swap-axes if the footprints are the ones at fault."
        )
    if np.isin(list(layer.cells), near).any():
        return
    corners = [np.min(near.real), np.min(near.imag), np.max(near.real), np.max(near.imag)]
    city = shapely.box(*np.array(corners) / CELLS_PER_DEGREE)
    gap = min(_degrees_apart(city, shapes, layer) for shapes in layer.shapes())
    if gap > FAR_DEGREES or (layer.rows >= FEW_ROWS and (gap > 0 or layer.name == "pois")):
        raise InputError(
            f"{layer.origin} does not overlap {footprints.origin}. "
            f"Check that they are of one city, and --{layer.name}-crs and --buildings-crs."
        )


def _degrees_apart(city: shapely.Geometry, shapes: np.ndarray, layer: Layer) -> float:
    corners = transform(shapely.bounds(shapes).reshape(-1, 2), layer.coordinates.crs, WGS84).reshape(-1, 4)
    return shapely.distance(city, shapely.box(*corners[np.isfinite(corners).all(axis=1)].T)).min(initial=np.inf)


def _shifted(footprints: Layer, fits: Mapping[Layer, Mapping[Guess, Fit]], shifted: list[Layer]) -> InputError:
    """One set of flags for all the layers. The same shift has several readings: take the one that changes least."""

    def remedy(datum: str) -> tuple[float, list[str]]:
        flags = [_flag(footprints, datum)] if datum != footprints.coordinates.datum else []
        certainty = 0.0
        for layer, fit in fits.items():
            options = [guess for guess in fit if guess.footprints == datum and fit[guess].certainty > SURE]
            if best := max(options, key=lambda guess: fit[guess].certainty, default=None):
                certainty += fit[best].certainty
                flags += [_flag(layer, best.layer)] * (best.layer != layer.coordinates.datum)
                flags += [f"--{layer.name}-swap-axes"] * best.swapped
        return certainty, flags

    remedies = [remedy(datum) for datum in datums.DATUMS]
    most = max(certainty for certainty, _ in remedies)
    flags = min((flags for certainty, flags in remedies if certainty >= 0.9 * most and flags), key=len, default=[])
    names = ", ".join(layer.origin for layer in shifted)
    return InputError(
        f"{names} and {footprints.origin} are shifted against each other. They fit clearly better with "
        f"{' '.join(flags) or 'other datums'}. To run them as they are, pass --no-alignment-check."
    )


def _flag(layer: Layer, datum: str) -> str:
    return f"--{layer.name}-crs {layer.coordinates.crs.replace(WGS84, 'EPSG:4326') if datum == 'wgs84' else datum}"
