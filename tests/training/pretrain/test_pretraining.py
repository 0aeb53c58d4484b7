from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from bfr_core.taxonomy.schemes import FOUR
from bfr_training.best.model import Model
from bfr_training.data.inputs import INPUTS, model_inputs
from bfr_training.evaluation.unseen_cities import on_unseen_cities
from bfr_training.pretrain import pretraining
from bfr_training.pretrain.augmentation import clear_inputs, random_drop_masks, without_layers
from bfr_training.pretrain.class_offsets import fitted_class_offsets
from tests.support.graphs import QUICK_BEST, Quarters, city_of


def test_clearing_the_inputs_equals_losing_the_layers(town):
    intact = city_of(town, town.labels).labelled
    masks, inputs = (
        random_drop_masks(np.zeros(900, bool), np.random.default_rng(0)),
        model_inputs(intact.columns, INPUTS),
    )
    before = np.isnan(inputs).mean()
    clear_inputs(inputs, masks)
    assert np.array_equal(inputs, model_inputs(without_layers(intact, masks).columns, INPUTS), equal_nan=True)
    assert np.isnan(inputs).mean() > before + 0.05
    assert not np.isnan(inputs[:, INPUTS.index("area")]).any()


def test_held_out_cities_are_predicted_by_learners_that_never_saw_them(tmp_path, monkeypatch):
    towns = [Quarters(tmp_path / str(seed), seed, sized=True) for seed in range(4)]
    # The first town comes twice, as from two sources, and the last one's classes go against the others'.
    labels = [town.truth for town in towns[:3]] + [
        towns[3].truth.map(dict(zip(FOUR.classes, FOUR.classes[::-1], strict=True)))
    ]
    cities = [city_of(town, of) for town, of in zip([*towns, towns[0]], [*labels, labels[0]], strict=True)]
    fit, taught = pretraining.fit_ensemble, []

    def watched(teachers, *rest):
        taught.append([city.buildings.nodes[0] for city in teachers])
        return fit(teachers, *rest)

    monkeypatch.setattr(pretraining, "fit_ensemble", watched)
    model = pretraining.pretrained(cities, FOUR, replace(QUICK_BEST, folds=2, effort=0.2), 0, torch.device("cpu"))
    everyone, one_half, other_half = map(set, taught)
    assert not one_half & other_half
    assert one_half | other_half == everyone

    right = model.unseen["classes"][
        np.arange(len(model.unseen["city"])), model.unseen["log_probabilities"].argmax(axis=1)
    ]
    assert right[model.unseen["city"] == 3].mean() < 0.1
    summary = on_unseen_cities(model, FOUR, np.array([True, True]))[1]
    assert (summary["cities"], summary["layers"]) == (4, ["pois", "parcels"])
    with_both = model.unseen["city_layers"].all(axis=1)
    by_city = [right[with_both & (model.unseen["city"] == city)].mean() for city in range(4)]
    assert summary["accuracy"] == pytest.approx(np.mean(by_city))
    assert max(by_city) > 0.6


def test_class_offsets_undo_a_leaning_and_classes_of_one_group_share_one():
    rng, groups = np.random.default_rng(0), np.equal.outer(*[[0, 0, 1, 2]] * 2)
    logits = rng.normal(0, 2, (4, 500, 4))
    classes = np.eye(4, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=2)]
    leaning = log_softmax(logits + np.array([0, 0, 1.5, 0]), axis=2)
    held_out = [{"log_probabilities": rows, "classes": truth} for rows, truth in zip(leaning, classes, strict=True)]
    offsets = fitted_class_offsets(held_out, groups)
    assert offsets[0] == offsets[1]
    assert offsets[2] - offsets[3] == pytest.approx(-1.5, abs=0.5)


def test_a_teacher_labels_only_unlabelled_buildings_and_the_student_sees_them_without_pois(home, monkeypatch):
    fit, seen = pretraining.fit_network, []
    monkeypatch.setattr(
        pretraining, "fit_network", lambda examples, *rest: seen.append(examples) or fit(examples, *rest)
    )
    pretraining.pretrained([city_of(home, home.labels)], FOUR, QUICK_BEST, 0, torch.device("cpu"))
    [examples] = seen
    nodes, classes = (array[examples.is_pseudo_label] for array in (examples.buildings.nodes, examples.classes))
    assert set(nodes) == set(home.truth.index) - set(home.labels.index)
    assert np.mean(np.array(FOUR.types)[classes.argmax(axis=1)] == home.truth[nodes]) > 0.7
    masks = random_drop_masks(examples.is_pseudo_label, np.random.default_rng(0))
    assert masks["pois"][examples.is_pseudo_label].all()
    assert masks["pois"][~examples.is_pseudo_label].mean() < 0.5


def test_training_goes_on_from_a_model_and_keeps_what_it_knew(home, model):
    """The new town has labels of two classes, so only the earlier model knows the other two."""
    cpu, given = torch.device("cpu"), home.truth[home.truth.isin(FOUR.classes[:2])][:300]
    start, city = Model.load(model, QUICK_BEST, cpu), city_of(home, given)

    def accuracy(origin):
        trained = pretraining.pretrained([city], FOUR, QUICK_BEST, 0, cpu, origin)
        assert not origin or len(trained.ensemble.trees.values) > len(origin.ensemble.trees.values)
        assert not origin or np.isin(origin.fingerprints, trained.fingerprints).all()
        types = np.array(FOUR.types)[trained.ensemble.encode(city.sample).log_probabilities.argmax(axis=1)]
        return np.mean(types == home.truth[city.sample.nodes])

    assert accuracy(None) < 0.85 < 0.95 < accuracy(start)
