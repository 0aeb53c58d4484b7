"""Adapting a model to a city's labels, which may be few, coarse, of some classes only, or of the user's own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from bfr_core.contracts.model_file import numbered_parts
from bfr_core.errors import InputError
from bfr_core.settings import BestSettings
from bfr_core.store.storage import Arrays
from bfr_core.taxonomy.schemes import Scheme
from bfr_training.best.adapter import UNTRAINED_GAINS, Adapter, AdapterInputs
from bfr_training.best.class_meanings import class_meanings
from bfr_training.best.ensemble import Encoding, Ensemble, Trace
from bfr_training.best.fine_tuning import BATCH_SIZE, Examples, fine_tune, trainable
from bfr_training.best.label_clustering import clustering_of_classes, clustering_of_labelled
from bfr_training.best.model import Model
from bfr_training.best.nearby_labels import nearby_labels, nearest_labels
from bfr_training.best.prediction import Prediction
from bfr_training.best.selection import Sampled, Selection, training_offsets
from bfr_training.best.trees import has_lightgbm
from bfr_training.data.buildings import Buildings
from bfr_training.data.city import City
from bfr_training.data.inputs import INPUTS
from bfr_training.data.known_labels import KnownLabels
from bfr_training.data.spilled_labels import Labels, is_labelled, label_distances
from bfr_training.pretrain.pretraining import fit_ensemble
from bfr_training.pretrain.training_set import LabelledCity

CLASS_WEIGHT_POWER = 0.3  # a label weighs its class's count to the minus this


class Encoded(NamedTuple):
    """Some buildings, and what the model makes of them before this city's labels."""

    buildings: Buildings
    encoding: Encoding
    prediction: Prediction

    def take(self, chosen: np.ndarray) -> "Encoded":
        return Encoded(self.buildings.take(chosen), self.encoding.take(chosen), self.prediction.take(chosen))

    def read_off(self, scheme: Scheme, confusion: np.ndarray) -> "Encoded":
        return self._replace(prediction=self.prediction.read_off(scheme, self.buildings.columns, confusion))


class LabelEffect(NamedTuple):
    """What the city's labels did to a prediction. Each array has shape (buildings, types)."""

    before: np.ndarray  # the log-probabilities before the last adapter
    shift: np.ndarray  # what that adapter would add to them if the labels covered every building in full
    by_nearest: np.ndarray  # the part of it that the nearest labels give


class TracedPrediction(NamedTuple):
    buildings: Buildings
    encoding: Encoding
    trace: Trace
    prediction: Prediction  # not yet calibrated
    label_effect: LabelEffect | None


@dataclass(frozen=True)
class Adaptation:
    city: City
    pretrained: Model | None
    settings: BestSettings
    seed: int
    device: torch.device
    trains: bool = True

    def __post_init__(self) -> None:
        if not self.pretrained and self.settings.tree_share == 1 and not has_lightgbm():
            raise InputError("best.tree_share is 1, but this machine has no LightGBM.")

    def prepare(self) -> None:
        """Compute what all fits share, so that they can run side by side."""
        if self.pretrained:
            _ = self._sample, self._labelled

    def fit(self, labels: Labels, stands_for: np.ndarray) -> Arrays:
        """Train on the city's labelled sample, and return the arrays that `model_with` takes.

        Each building of the sample `stands_for` so many labels, or is left out if that is 0. Only `labels` are shown.
        """
        scheme, known = self.city.scheme, labels.sample
        chosen = np.flatnonzero((stands_for > 0) & known.holds(self.city.labelled.nodes))
        if not self.pretrained:
            buildings = self.city.labelled.take(chosen)
            city = LabelledCity(buildings, known.only(known.position_of(buildings.nodes)))
            return Model(fit_ensemble([city], scheme, self.settings, self.seed, self.device)).arrays()

        ensemble, (untrained, offsets) = self.pretrained.ensemble, self._untrained_adapter(labels)
        adapter = Adapter(scheme, untrained | trainable(ensemble, self.city.sample), ensemble)
        examples = self._labelled.take(chosen).read_off(scheme, adapter.confusion)
        targets = _targets(examples, known)
        weights = stands_for[chosen] * (targets @ (stands_for[chosen] @ targets + 2) ** -CLASS_WEIGHT_POWER)
        nearest = nearest_labels(labels, examples.buildings.places, self.settings.nearest_labels)
        # Nodes are hashes, so each run of them is a random batch.
        batches = [
            Examples(
                _inputs_with_labels(adapter, examples.take(rows), nearest[rows]),
                *(adapter.bias.new_tensor(array) for array in (targets[rows], weights[rows] / weights.mean())),
            )
            for rows in np.array_split(np.arange(len(chosen)), -(-len(chosen) // BATCH_SIZE))
        ]
        return fine_tune(adapter, batches, offsets)

    def model_with(self, fitted: Arrays, known: KnownLabels) -> Model:
        scheme = self.city.scheme
        if model := self.pretrained:
            return replace(model, adapters=(*model.adapters, Adapter(scheme, fitted, model.ensemble)))
        learners = numbered_parts(fitted, "network"), numbered_parts(fitted, "stage")
        ensemble = Ensemble(scheme, INPUTS, *learners, self.settings, self.device)
        arrays: Arrays = {"gains": UNTRAINED_GAINS, "fine_of_types": np.eye(len(scheme.types))}
        return Model(ensemble, (Adapter(scheme, arrays | {"coverage": 1.0 * known.classes.any(axis=0)}, ensemble),))

    def model_without_training(self) -> Model:
        """Return the given model as it is, with a way for the nearest labels to reach it."""
        model, labels = self.pretrained, self.city.labels
        assert model
        is_own = model.adapters and model.adapters[-1].takes_labels and model.scheme == self.city.scheme.portable
        if is_own or not len(labels):
            return model
        return replace(self.model_with(self._untrained_adapter(labels)[0], labels.sample), calibration=np.zeros(0))

    def predict(self, model: Model, batch: Buildings, labels: Labels) -> TracedPrediction:
        """Predict the buildings as if they had no label. With labels, the model's last adapter must take them."""
        encoding, trace = model.ensemble.trace(batch)
        if not len(labels):
            prediction = model.predict(encoding, batch.columns).read_off(self.city.scheme, batch.columns)
            return TracedPrediction(batch, encoding, trace, prediction, None)
        before = Encoded(batch, encoding, replace(model, adapters=model.adapters[:-1]).predict(encoding, batch.columns))
        return TracedPrediction(batch, encoding, trace, *self._with_labels(model.adapters[-1], before, labels))

    def predict_labelled(self, model: Model, chosen: np.ndarray, labels: Labels) -> Prediction:
        """Predict some of the labelled sample by a model from `model_with`. It is not yet calibrated."""
        if self.pretrained:
            before = self._labelled.take(chosen)
        else:
            before = encoded(Model(model.ensemble), self.city.labelled.take(chosen))
        return self._with_labels(model.adapters[-1], before, labels)[0]

    def _untrained_adapter(self, labels: Labels) -> tuple[Arrays, np.ndarray]:
        """Return an adapter's arrays that say which buildings these labels speak for, and the offsets to train with."""
        city, known = self.city, labels.sample
        shown = np.flatnonzero(known.holds(city.labelled.nodes))
        weights, prediction = city.example_weights[shown], self._labelled.prediction.take(shown)
        meanings = class_meanings(prediction, known.classes * weights[:, None], city.scheme)

        examples, others = (
            rows.read_off(city.scheme, meanings["confusion"]) for rows in (self._labelled, self._sample)
        )
        targets = _targets(examples, city.known)[shown]
        labelled = Sampled(examples.prediction.probabilities[shown], weights)
        rest = ~is_labelled(labels, city.sample.places)
        others_stand_for = np.full(rest.sum(), max(city.size - weights.sum(), 0) / max(rest.sum(), 1))
        unlabelled = Sampled(others.prediction.probabilities[rest], others_stand_for)

        looks = (
            (city.labelled.places[shown], labelled.probabilities),
            (city.sample.places[rest], unlabelled.probabilities),
        )
        clustering = max(
            clustering_of_labelled(city.labelled.neighbours[shown], labels, weights.sum() / city.size),
            clustering_of_classes(*looks, labels),
        )
        selection = Selection.estimated(labelled, unlabelled, weights @ targets, clustering)
        arrays = meanings | selection.arrays() | {"gains": UNTRAINED_GAINS}
        return arrays, training_offsets(labelled, unlabelled, targets)

    @cached_property
    def _labelled(self) -> Encoded:
        assert self.pretrained
        return encoded(self.pretrained, self.city.labelled)

    @cached_property
    def _sample(self) -> Encoded:
        assert self.pretrained
        return encoded(self.pretrained, self.city.sample)

    def _with_labels(self, adapter: Adapter, rows: Encoded, labels: Labels) -> tuple[Prediction, LabelEffect]:
        rows, places = rows.read_off(adapter.scheme, adapter.confusion), rows.buildings.places
        before, nearest = rows.prediction, nearest_labels(labels, places, self.settings.nearest_labels)
        logits, by_nearest = (part.cpu().numpy() for part in adapter(_inputs_with_labels(adapter, rows, nearest)))
        after, by_nearest = adapter.selection.for_unlabelled(
            before.probabilities, logits, by_nearest, places, nearest, label_distances(labels, places)
        )
        shift = np.where(adapter.is_learnt, logits + by_nearest - before.log_probabilities, 0)
        return replace(before, probabilities=after), LabelEffect(before.log_probabilities, shift, by_nearest)


def encoded(model: Model, buildings: Buildings) -> Encoded:
    encoding = model.ensemble.encode(buildings)
    return Encoded(buildings, encoding, model.predict(encoding, buildings.columns))


def _inputs_with_labels(adapter: Adapter, rows: Encoded, nearest: np.ndarray) -> AdapterInputs:
    nearby = nearby_labels(rows.buildings.places, nearest, rows.prediction.probabilities, adapter.fine_of_types)
    return adapter.inputs_for(rows.prediction, rows.encoding, rows.buildings.columns, nearby)


def _targets(examples: Encoded, known: KnownLabels) -> np.ndarray:
    """Return each example's label as a distribution. A coarse one is divided as the model would divide it."""
    targets = known.classes_of(examples.buildings.nodes) * (examples.prediction.probabilities + 1e-9)
    return targets / targets.sum(axis=1, keepdims=True)
