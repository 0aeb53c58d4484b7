"""Fitting an adapter to a city's labels, which may be few, coarse, of some classes only, or of the user's own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.adapter import Adapter
from bfr_training.best.ensemble import Encoding, Ensemble
from bfr_training.best.label_terms import DEFAULT_GAINS, label_terms
from bfr_training.best.logistic import Prior, fit_softmax
from bfr_training.best.model import Model
from bfr_training.best.prediction import Prediction
from bfr_training.best.read_off import transition
from bfr_training.data.buildings import Buildings
from bfr_training.data.known_labels import KnownLabels
from bfr_training.data.spilled_labels import Labels, unlabelled_distances

PRIOR = Prior(inputs=1.5, embeddings=1.2, leaves=4.0, bias=1.0, gains=np.array([0.3, 1, 1, 1, 1]))
HALF_STRENGTH = 30  # labels, at which the prior is half as wide as with many
HALF_BIAS = 60  # labels, at which their class shares count half
# Labels whose buildings depart this far from the city's mix say nothing of its class shares. In total variation.
REPRESENTATIVE, UNREPRESENTATIVE = 0.35, 0.6
HALF_HAND_PICKED = 30  # corrections and suggestions, at which each weighs half as much as another label
EXCLUDED_SHARE = 0.8


class Encoded(NamedTuple):
    """Some buildings, and what the model makes of them before this city's labels."""

    buildings: Buildings
    encoding: Encoding
    prediction: Prediction

    def take(self, chosen: np.ndarray) -> "Encoded":
        return Encoded(self.buildings.take(chosen), self.encoding.take(chosen), self.prediction.take(chosen))


def needs_examples(model: Model, scheme: Scheme, known: KnownLabels) -> bool:
    """Whether some labels are of a class that the model lacks, so that only their buildings can show what it is."""
    source = model.scheme if model.scheme.class_of == scheme.class_of else model.ensemble.scheme
    return _are_new(source, scheme, known)


def untrained_adapter(
    scheme: Scheme,
    known: KnownLabels,
    labelled: Encoded | None,
    fine_scheme: Scheme,
    stands_for: np.ndarray | float = 1,
) -> Adapter:
    """It only lets UniMP see the nearest labels. `labelled` may be left out unless `needs_examples`.

    Each of those `stands_for` so many labels, since a sample keeps more of the rare classes.
    """
    types = len(scheme.types)
    confusion, fine_of_types = np.zeros((0, types)), transition(fine_scheme, scheme)[0].T
    if labelled:
        source = labelled.prediction.ready_for(scheme)
        flags = known.classes[known.position_of(labelled.buildings.nodes)] * np.reshape(stands_for, (-1, 1))
        if _are_new(source.scheme, scheme, known):
            sharpened = source.probabilities**2 / (source.probabilities**2).sum(axis=1, keepdims=True)
            confusion = sharpened.T @ flags
        fine_of_types = np.where(fine_of_types.any(axis=1, keepdims=True), fine_of_types, flags.T @ source.fine)
    fine_of_types = fine_of_types / fine_of_types.sum(axis=1, keepdims=True).clip(1e-9)
    unlabelled = np.where(known.classes.any(axis=0), 0.0, 1.0)
    return Adapter(
        scheme, np.zeros(types), unlabelled, gains=DEFAULT_GAINS, fine_of_types=fine_of_types, confusion=confusion
    )


def fitted_adapter(
    ensemble: Ensemble, scheme: Scheme, labels: Labels, labelled: Encoded, stands_for: np.ndarray, sample: Encoded
) -> Adapter:
    """`labelled` are buildings whose labels are in `labels.sample`, and `sample` is a random sample of the city."""
    known = labels.sample
    adapter = untrained_adapter(scheme, known, labelled, ensemble.scheme, stands_for)
    before, everywhere = (
        rows.prediction.read_off(scheme, rows.buildings.columns, adapter.confusion) for rows in (labelled, sample)
    )
    places = labelled.buildings.places
    exclusion = _exclusion_radii(places, labels, sample.buildings.places)
    terms = label_terms(ensemble, labelled.encoding, before, places, labels, adapter.fine_of_types, exclusion)

    # A coarse label is divided among its classes as the model would divide it.
    position = known.position_of(places["node"])
    targets = known.classes[position] * (before.probabilities + 1e-9)
    targets /= targets.sum(axis=1, keepdims=True)
    class_sizes = (stands_for[:, None] * targets).sum(axis=0)
    weights = stands_for * (targets @ (class_sizes + 2) ** -ensemble.settings.class_weight_power)
    # Corrections are the model's own worst misses, and a few of them must not retype every look-alike in the city.
    hand_picked = ~known.scorable[position]
    weights *= np.where(hand_picked, hand_picked.sum() / (hand_picked.sum() + HALF_HAND_PICKED), 1) / weights.mean()
    start = np.where(adapter.unlabelled > 0, -100, before.log_probabilities + terms @ adapter.gains)
    strength = len(places) / (len(places) + HALF_STRENGTH)
    prior = replace(PRIOR, **{part: strength * getattr(PRIOR, part) for part in ("inputs", "embeddings", "leaves")})
    fit = fit_softmax(start, labelled.encoding, terms, targets, weights, prior)

    among_labels, in_city = np.average(before.probabilities, 0, stands_for), everywhere.probabilities.mean(axis=0)
    departure = np.abs(among_labels - in_city).sum() / 2
    trust_in_shares = (
        np.interp(departure, [REPRESENTATIVE, UNREPRESENTATIVE], [1, 0]) * len(places) / (len(places) + HALF_BIAS)
    )
    return replace(
        adapter,
        input_weights=fit.input_weights,
        embedding_weights=fit.embedding_weights,
        leaf_weights=fit.leaf_weights,
        bias=trust_in_shares * fit.bias,
        gains=adapter.gains + fit.gains,
        unlabelled=adapter.unlabelled * _still_possible(among_labels, in_city, len(places)),
    )


def _are_new(source: Scheme, scheme: Scheme, known: KnownLabels) -> bool:
    shares = transition(source, scheme)[0]
    return bool(known.classes[:, ~shares.any(axis=0)].any() or not np.allclose(shares.sum(axis=1), 1))


def _exclusion_radii(places: np.ndarray, labels: Labels, sample: np.ndarray) -> np.ndarray:
    """Most examples are shown no label nearer than some unlabelled building's nearest, as those are what is predicted.

    A node is a hash, so it can draw the radius, and other labels leave the draw as it is.
    """
    distances, draw = unlabelled_distances(labels, sample), places["node"] % 1009 / 1009
    if not len(distances):
        return np.zeros(len(places))
    # A labelled building's own nearest label already lies about as far off as is usual among the labels.
    usual = np.median(labels.ask(places, lambda near, rows: near.closest_other(places[rows])))
    radii = np.interp(draw, np.linspace(0, 1, len(distances)), np.sort(distances)) - usual
    return np.where(places["node"] % 97 / 97 < EXCLUDED_SHARE, radii.clip(0), 0)


def _still_possible(among_labels: np.ndarray, in_city: np.ndarray, labels: int) -> np.ndarray:
    """The factor for a type that has no label.

    It may be one that nobody set out to label. But if many labelled buildings looked like it, and none was, it is rare.
    """
    expected = among_labels * labels
    return (1 - (among_labels / in_city).clip(max=1) * expected / (expected + 10)).clip(0.05)
