"""Adapting a model to a city: by self-training, and then to the city's labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from bfr_core.errors import InputError
from bfr_core.settings import BestSettings
from bfr_core.store.storage import Arrays
from bfr_training.best.adapter import Adapter
from bfr_training.best.ensemble import Encoding, Ensemble, Trace
from bfr_training.best.label_terms import label_terms
from bfr_training.best.model import Model, numbered_parts
from bfr_training.best.prediction import Prediction
from bfr_training.best.self_training import self_trained
from bfr_training.best.supervised import Encoded, fitted_adapter, needs_examples, untrained_adapter
from bfr_training.best.trees import has_lightgbm
from bfr_training.data.buildings import Buildings
from bfr_training.data.city import City
from bfr_training.data.inputs import INPUTS
from bfr_training.data.known_labels import KnownLabels
from bfr_training.data.spilled_labels import Labels, label_distances
from bfr_training.pretrain.pretraining import fit_ensemble
from bfr_training.pretrain.training_set import LabelledCity

FAR_FROM_LABELS = 300.0  # metres


class LabelEffect(NamedTuple):
    """By building and type."""

    before: np.ndarray  # the log-probabilities before the last adapter
    shift: np.ndarray  # what that adapter adds to them, before the prediction without labels has its vote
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
        """Computes what all fits share, so that they can run side by side."""
        if self.pretrained:
            _ = self._sample, self.labelled

    def fit(self, labels: Labels, stands_for: np.ndarray) -> Arrays:
        """What `model_with` takes. Each of the city's labelled sample `stands_for` so many labels, or 0 if left out."""
        scheme, labels, known = self.city.scheme, labels.teaching, labels.teaching.sample
        examples = (stands_for > 0) & known.holds(self.city.labelled.nodes)
        if not self.pretrained:
            buildings = self.city.labelled.take(examples)
            city = LabelledCity(buildings, known.only(known.position_of(buildings.nodes)))
            return Model(fit_ensemble([city], scheme, self.settings, self.seed, self.device)).arrays()
        labelled = self.labelled.take(examples), stands_for[examples]
        return fitted_adapter(self.base.ensemble, scheme, labels, *labelled, self._sample).arrays()

    def model_with(self, fitted: Arrays, known: KnownLabels) -> Model:
        scheme = self.city.scheme
        if self.pretrained:
            return replace(self.base, adapters=(*self.base.adapters, Adapter(scheme, **fitted)))
        learners = numbered_parts(fitted, "network"), numbered_parts(fitted, "stage")
        ensemble = Ensemble(scheme, INPUTS, *learners, self.settings, self.device)
        return Model(ensemble, (untrained_adapter(scheme, known, None, scheme),))

    def model_without_training(self) -> Model:
        """The given model as it is, with a way for the nearest labels to reach it."""
        model, scheme, known = self.pretrained, self.city.scheme, self.city.known
        assert model
        if not len(known) or (model.adapters and len(model.adapters[-1].gains) and model.scheme == scheme.portable):
            return model
        labelled = self.labelled if needs_examples(model, scheme, known) else None
        adapter = untrained_adapter(scheme, known, labelled, model.ensemble.scheme, self.city.example_weights)
        return replace(model, adapters=(*model.adapters, adapter), calibration=np.zeros(0))

    @cached_property
    def base(self) -> Model:
        """The pretrained model after self-training, which no label has a part in."""
        model = self.pretrained
        assert model
        if not self.trains or not self.settings.guess_weight:
            return model
        sample = self._sample_before_self_training
        adapter = self_trained(sample.prediction, sample.encoding, sample.buildings, self.settings)
        return replace(model, adapters=(*model.adapters, adapter)) if adapter else model

    @cached_property
    def labelled(self) -> Encoded:
        return encoded(self.base, self.city.labelled)

    @cached_property
    def _sample(self) -> Encoded:
        buildings, encoding, _ = self._sample_before_self_training
        return Encoded(buildings, encoding, self.base.predict(encoding, buildings.columns))

    @cached_property
    def _sample_before_self_training(self) -> Encoded:
        assert self.pretrained
        return encoded(self.pretrained, self.city.sample)

    def predict(self, model: Model, batch: Buildings, labels: Labels) -> TracedPrediction:
        """With labels, the model's last adapter must be one for labels."""
        encoding, trace = model.ensemble.trace(batch)
        if not len(labels):
            prediction = model.predict(encoding, batch.columns).read_off(self.city.scheme, batch.columns)
            return TracedPrediction(batch, encoding, trace, prediction, None)
        before = replace(model, adapters=model.adapters[:-1]).predict(encoding, batch.columns)
        return TracedPrediction(
            batch, encoding, trace, *self._with_labels(model, Encoded(batch, encoding, before), labels)
        )

    def predict_labelled(self, model: Model, chosen: np.ndarray, labels: Labels) -> Prediction:
        """For some of the labelled sample, by a model from `model_with`. Not yet calibrated."""
        if self.pretrained:
            return self._with_labels(model, self.labelled.take(chosen), labels)[0]
        return self._with_labels(model, encoded(Model(model.ensemble), self.city.labelled.take(chosen)), labels)[0]

    def _with_labels(self, model: Model, rows: Encoded, labels: Labels) -> tuple[Prediction, LabelEffect]:
        adapter, places, labels = model.adapters[-1], rows.buildings.places, labels.teaching
        before = rows.prediction.read_off(adapter.scheme, rows.buildings.columns, adapter.confusion)
        terms = label_terms(model.ensemble, rows.encoding, before, places, labels, adapter.fine_of_types)
        after = adapter.applied(before, rows.encoding, terms).probabilities
        weight = self.settings.pretrained_weight * (
            1 - np.exp(-label_distances(labels, places)[:, None] / FAR_FROM_LABELS)
        )
        mixed = replace(before, probabilities=(after + weight * before.probabilities) / (1 + weight))
        shift = np.log(after + 1e-30) - before.log_probabilities
        return mixed, LabelEffect(before.log_probabilities, shift, terms @ adapter.gains)


def encoded(model: Model, buildings: Buildings) -> Encoded:
    encoding = model.ensemble.encode(buildings)
    return Encoded(buildings, encoding, model.predict(encoding, buildings.columns))
