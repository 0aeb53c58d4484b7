"""Augmentation by dropping whole layers from examples, so that a pretrained model expects no one source."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from bfr_core.contracts.features import CONTEXT_FEATURES, POI_COUNTS
from bfr_training.data.buildings import NO_PARCEL, Buildings
from bfr_training.data.columns import COLUMNS, by_name
from bfr_training.data.inputs import INPUTS, model_inputs

LAYER_COLUMNS = {
    "pois": (
        *(*POI_COUNTS.values(), *CONTEXT_FEATURES["pois"], *CONTEXT_FEATURES["anchors"]),
        *("poi_name_use", "outline_kind", "parcel_poi_anchor"),
    ),
    "parcels": tuple(name for name in COLUMNS if name.startswith("parcel_")),
    "roads": (*CONTEXT_FEATURES["roads"], "rank_road_distance_service_road"),
    "heights": tuple(name for name in COLUMNS if "height" in name),
    "names": ("name_use", "parcel_name_use"),
}
# The fields of a place that each layer fills, and what they are without it.
LAYER_FIELDS: dict[str, dict[str, float]] = {
    "pois": {"anchor": 0, "poi_kind": 0},
    "parcels": {"parcel": NO_PARCEL, "parcel_kind": 0},
    "roads": {},
    "heights": {"height": np.nan},
    "names": {"name_use": 0},
}
DROP_RATES = {"pois": 0.08, "parcels": 0.1, "roads": 0.12, "heights": 0.2, "names": 0.15}
FOOTPRINTS_ALONE = 0.22  # the probability that POIs, parcels and roads are all dropped
DropMasks = Mapping[str, np.ndarray]  # by layer: the rows that go without it


def random_drop_masks(footprints_alone: np.ndarray, rng: np.random.Generator) -> DropMasks:
    """Draw the layers that each example goes without. Those that are flagged always lose POIs, parcels and roads."""
    count = len(footprints_alone)
    masks = {layer: rng.random(count) < rate for layer, rate in DROP_RATES.items()}
    alone = footprints_alone | (rng.random(count) < FOOTPRINTS_ALONE)
    masks["names"] |= alone & (rng.random(count) < 0.5)
    return masks | {layer: masks[layer] | alone for layer in ("pois", "parcels", "roads")}


def without_layers(buildings: Buildings, masks: DropMasks) -> Buildings:
    """A copy of the buildings, as a source without the dropped layers would have given them."""
    poorer = Buildings(*(array.copy() for array in buildings))
    column = by_name(poorer.columns)
    for layer, dropped in masks.items():
        for name in LAYER_COLUMNS[layer]:
            column[name][dropped] = np.nan
    clear_places(poorer.places, masks)
    clear_places(poorer.neighbours, masks)
    return poorer


def clear_places(places: np.ndarray, masks: DropMasks) -> None:
    for layer, dropped in masks.items():
        for field, absent in LAYER_FIELDS[layer].items():
            places[field][dropped] = absent


def clear_inputs(inputs: np.ndarray, masks: DropMasks) -> None:
    """The same as computing the inputs of `without_layers`, and quick enough for every batch."""
    layers = np.column_stack(list(masks.values())).astype(np.float32)
    inputs[layers @ np.array([_inputs_that_need(layer) for layer in masks], np.float32) > 0] = np.nan


@cache
def _inputs_that_need(layer: str) -> np.ndarray:
    return np.isnan(model_inputs(np.where(np.isin(COLUMNS, LAYER_COLUMNS[layer]), np.nan, 1)[None], INPUTS)[0])
