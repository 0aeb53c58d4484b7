"""A model from several labelled cities."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components

from bfr_core.settings import BestSettings
from bfr_core.store.storage import Arrays
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best import fingerprints
from bfr_training.best.ensemble import Ensemble
from bfr_training.best.model import Model
from bfr_training.best.prediction import Prediction
from bfr_training.best.read_off import coarse_groups
from bfr_training.best.self_training import self_trained
from bfr_training.best.trees import has_lightgbm
from bfr_training.data.buildings import Buildings
from bfr_training.data.city import City
from bfr_training.data.inputs import INPUTS
from bfr_training.evaluation.calibration import layers_at_hand, missing_layers
from bfr_training.evaluation.familiarity import profile_of
from bfr_training.pretrain.augmentation import without_layers
from bfr_training.pretrain.boosting import fit_trees
from bfr_training.pretrain.masked_labels import fit_network
from bfr_training.pretrain.training_set import LabelledCity, TrainingSet
from bfr_training.pretrain.tree_grower import tree_grower

MIN_CITIES_TO_HOLD_OUT = 4
SAME_CITY = 0.2  # the share of its labelled footprints that a city has in common with another source's view of it
ABLATIONS = ((), ("parcels",), ("pois",), ("pois", "parcels", "roads"))  # layers that a held-out city goes without
ROWS_PER_CITY, SELF_TRAINING_ROWS = 200, 2_000


def pretrained(
    cities: Iterable[City], scheme: Scheme, settings: BestSettings, seed: int, device: torch.device
) -> Model:
    """The ensemble of all the cities, with its predictions for held-out cities where there are enough of them."""
    labelled, samples, profiles = [], [], []
    for city in cities:
        labelled.append(LabelledCity(city.labelled, city.known))
        samples.append(city.sample.take(np.arange(len(city.sample.nodes))[:SELF_TRAINING_ROWS]))
        profiles.append(profile_of(city))
    footprints = [fingerprints.fingerprints_of(city.buildings) for city in labelled]

    # Each half of the cities is predicted by an ensemble like the final one, trained on the other half.
    groups, parts = _same_cities(footprints), []
    if settings.folds >= 2 and groups.max() + 1 >= MIN_CITIES_TO_HOLD_OUT:
        halves = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % 2
        for half in (0, 1):
            ensemble = fit_ensemble(
                [labelled[i] for i in np.flatnonzero(halves != half)], scheme, settings, seed, device
            )
            parts += [
                _unseen(ensemble, labelled[i], samples[i], groups[i], dropped)
                for i in np.flatnonzero(halves == half)
                for dropped in ABLATIONS
            ]
    return Model(
        fit_ensemble(labelled, scheme, settings, seed, device),
        fingerprints=fingerprints.merged(*footprints),
        city_profiles=np.array(profiles)[np.unique(groups, return_index=True)[1]],
        unseen={name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {},
    )


def fit_ensemble(
    cities: Sequence[LabelledCity], scheme: Scheme, settings: BestSettings, seed: int, device: torch.device
) -> Ensemble:
    with tree_grower() if settings.tree_share and has_lightgbm() else nullcontext() as grower:
        examples = TrainingSet.from_cities(cities, settings.nearest_labels, np.random.default_rng(seed))
        networks = [
            fit_network(examples, coarse_groups(scheme), settings, (seed, member), device)
            for member in range(settings.networks)
        ]
        stages = [fit_trees(grower, examples, settings.effort, seed)] if grower else []
    return Ensemble(scheme, INPUTS, networks, stages, settings, device)


def _same_cities(footprints: list[np.ndarray]) -> np.ndarray:
    """A number for each city, which two views of one city share, so that neither vouches for the other."""
    distinct = [np.unique(in_city) for in_city in footprints]
    shared = [[np.isin(a[:200], b).mean() > SAME_CITY for b in distinct] for a in distinct]
    return connected_components(np.array(shared), directed=False)[1]


def _ablated(buildings: Buildings, dropped: tuple[str, ...]) -> Buildings:
    return without_layers(buildings, dict.fromkeys(dropped, np.ones(len(buildings.nodes), bool)))


def _unseen(ensemble: Ensemble, city: LabelledCity, sample: Buildings, group: int, dropped: tuple[str, ...]) -> Arrays:
    """What a run with no labels would predict for some of a city's labelled buildings, without the dropped layers."""
    examples = _ablated(city.buildings.take(slice(ROWS_PER_CITY)), dropped)
    sample = _ablated(sample, dropped)
    encoding = ensemble.encode(sample)
    adapter = self_trained(Prediction.of(ensemble, encoding, sample.columns), encoding, sample, ensemble.settings)
    model, count = Model(ensemble, (adapter,) if adapter else ()), len(examples.nodes)
    prediction = model.predict(ensemble.encode(examples), examples.columns)
    return {
        "log_probabilities": prediction.log_probabilities.astype(np.float16),
        "classes": city.labels.classes[:ROWS_PER_CITY],
        "missing_layers": missing_layers(examples),
        "city_layers": np.tile(layers_at_hand(sample), (count, 1)),
        "city": np.full(count, group, np.int16),
    }
