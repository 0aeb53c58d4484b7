import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from bfr_core.taxonomy.schemes import ELEVEN, FOUR, Scheme
from bfr_training.best import adaptation, ensemble, training
from bfr_training.best.model import Model
from bfr_training.data.inputs import INPUTS
from bfr_training.pretrain.pretraining import pretrained
from bfr_training.unimp.loop import partial_label_losses
from tests.support.graphs import QUICK_BEST, Quarters, city_of, probabilities_in

OWN_NAMES = dict(zip(FOUR.classes, ("жилой", "склад", "жилой", "школа"), strict=True))
OWN = Scheme("labels", ("жилой", "склад", "школа"), {})


def test_with_no_model_it_learns_from_nearby_labels_and_only_through_the_graph(town):
    run = town.trained(town.labels[:300], "best")
    assert run.verdicts.index.tolist() == sorted(town.truth.index)
    assert run.verdicts["type"][town.labels.index[:300]].tolist() == town.labels[:300].tolist()
    assert run.accuracy(town.truth) > 0.85
    assert town.trained(town.labels[:300], "best", best={"nearest_labels": 0}).accuracy(town.truth) < 0.5
    assert probabilities_in(run.verdicts).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_model_from_elsewhere_learns_that_here_the_place_tells(town, model):
    assert town.trained(town.labels[:0], "best", model=model).accuracy(town.truth) < 0.3
    assert town.trained(town.labels[:300], "best", model=model).accuracy(town.truth) > 0.8


def test_tiles_batches_and_the_order_of_labels_change_nothing(home, model, tmp_path, monkeypatch):
    whole = Quarters(tmp_path, 2, sized=True, tile_size=1000).trained(home.labels[:60][::-1], "best", model=model)
    for module in (ensemble, training):
        monkeypatch.setattr(module, "BUILDINGS_AT_ONCE", 70)
    tiled = home.trained(home.labels[:60], "best", model=model)
    assert probabilities_in(whole.verdicts) == pytest.approx(probabilities_in(tiled.verdicts), abs=5e-3)


def test_the_number_of_cores_changes_nothing(home, model):
    alone = home.trained(home.labels[:60], "best", model=model, best={"folds": 2})
    torch.set_num_threads(3)
    try:
        together = home.trained(home.labels[:60], "best", model=model, best={"folds": 2})
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    assert probabilities_in(together.verdicts) == pytest.approx(probabilities_in(alone.verdicts), abs=1e-6)
    assert together.summary == alone.summary


def test_a_pretrained_model_serves_with_no_labels(home, model):
    alone = home.trained(home.labels[:0], "best", model=model)
    assert alone.accuracy(home.truth) > 0.95
    assert alone.summary["buildings_known_to_model"] == 0
    assert not alone.model.exists()


@pytest.mark.parametrize("classes", [FOUR.classes[:2], FOUR.classes[2:], FOUR.classes[3:]])
def test_labels_of_some_classes_leave_the_others_in_place(home, model, classes):
    assert home.trained(home.labels[home.labels.isin(classes)], "best", model=model).accuracy(home.truth) > 0.95


def test_labels_of_a_new_class_alone_teach_it_and_leave_the_others_in_place(home, model):
    scheme = replace(FOUR, name="own", classes=(*FOUR.classes, "heritage"))
    truth = home.truth.replace("communal", "heritage")
    run = home.trained(
        truth[home.labels.index][lambda labels: labels == "heritage"], "best", model=model, scheme=scheme
    )
    assert run.accuracy(truth) > 0.95


@pytest.mark.parametrize("adapt", [True, False])
def test_a_users_own_classes_start_from_it(home, model, adapt):
    own = home.trained(home.labels[:80].map(OWN_NAMES), "best", model=model, scheme=OWN, adapt=adapt)
    assert own.accuracy(home.truth.map(OWN_NAMES)) > 0.95


def test_the_saved_model_serves_another_town(home, abroad, model):
    own = home.trained(home.labels[:80].map(OWN_NAMES), "best", model=model, scheme=OWN)
    again = abroad.trained(abroad.labels[:0], "best", model=own.model, scheme=OWN)
    assert again.accuracy(abroad.truth.map(OWN_NAMES)) > 0.95


def test_without_training_a_runs_own_model_gives_its_map_again(town, model, monkeypatch):
    first = town.trained(town.labels[:200], "best", model=model, best={"folds": 2})
    monkeypatch.setattr(torch.optim.Adam, "step", lambda *_: pytest.fail("it trained"))
    again = town.trained(town.labels[:200], "best", model=first.model, adapt=False, best={"folds": 2})
    assert probabilities_in(again.verdicts) == pytest.approx(probabilities_in(first.verdicts), abs=1e-5)
    assert again.summary["held_out"] is None


def test_a_few_corrections_win_for_their_own_buildings_and_move_no_other(town, model):
    labels = town.labels[:300].to_frame("label").assign(scorable=True)
    before = town.trained(labels, "best", model=model).verdicts["type"]
    wrong = town.truth[(before != town.truth[before.index]).reindex(town.truth.index)][:3]
    corrections = wrong.to_frame("label").assign(scorable=False)
    corrected = town.trained(pd.concat([labels, corrections]), "best", model=model)
    after = corrected.verdicts["type"]
    assert corrected.summary["labels"] == {"train": 300, "unscorable": 3}
    assert after[wrong.index].tolist() == wrong.tolist()
    assert after.drop(wrong.index).equals(before.drop(wrong.index))


def test_corrections_that_replace_a_surveys_labels_move_no_other(town, model):
    survey = town.labels[:300].to_frame("label").assign(scorable=True, source_row=np.arange(300))
    before, replaced = town.trained(survey, "best", model=model).verdicts, survey[survey["label"] != "communal"][:3]
    corrections = replaced.add_prefix("replaced_").drop(columns="replaced_scorable")
    corrections = corrections.assign(label="communal", scorable=False, source_row=[900, 901, 902])
    after = town.trained(pd.concat([survey.drop(replaced.index), corrections]), "best", model=model).verdicts
    assert set(after["type"][replaced.index]) == {"communal"}
    assert np.array_equal(*(probabilities_in(rows.drop(replaced.index)) for rows in (before, after)))


def test_a_few_corrections_with_no_survey_move_no_other_and_more_teach(town, model):
    def retyped(count):
        given = town.labels[:count]
        after = town.trained(given.to_frame("label").assign(scorable=False), "best", model=model).verdicts["type"]
        assert after[given.index].tolist() == given.tolist()
        return (after != before).drop(given.index).sum()

    before = town.trained(town.labels[:0], "best", model=model).verdicts["type"]
    assert retyped(3) == 0 < retyped(60)


def test_every_label_trains(home, model, monkeypatch):
    fine_tune, sizes = adaptation.fine_tune, []

    def watched(adapter, batches, offsets):
        sizes.extend(len(batch.targets) for batch in batches)
        return fine_tune(adapter, batches, offsets)

    monkeypatch.setattr(adaptation, "fine_tune", watched)
    home.trained(home.labels, "best", model=model)
    assert sum(sizes) == len(home.labels)


def test_fine_tuning_moves_the_label_layer_and_leaves_the_encoder(town, model):
    tuned = Model.load(town.trained(town.labels[:300], "best", model=model).model, QUICK_BEST, torch.device("cpu"))
    before, after = tuned.ensemble.unimps[0].state_dict(), tuned.adapters[0].networks[0].state_dict()
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} == {
        *("last", "last_head", "add_labels")
    }


def test_an_input_that_the_model_never_saw_is_learnt_from_the_labels_and_saved(town, tmp_path, monkeypatch):
    """Here a building's complexity tells its class, and nothing else does."""
    with monkeypatch.context() as patch:
        for module in ("pretraining", "masked_labels", "training_set"):
            patch.setattr(f"bfr_training.pretrain.{module}.INPUTS", tuple(filter("complexity".__ne__, INPUTS)))
        patch.setattr("bfr_training.pretrain.masked_labels.clear_inputs", lambda *_: None)
        settings, file = replace(QUICK_BEST, tree_share=0, effort=0.1), town.work / "fewer.npz"
        pretrained([city_of(town, town.truth)], FOUR, settings, 0, torch.device("cpu")).save(file)
    other = Quarters(tmp_path, 5)
    truth = pd.Series(pd.qcut(other.nodes["complexity"].to_numpy(), 4, FOUR.classes).astype(str), other.truth.index)
    run = other.trained(truth[other.labels.index], "best", model=file)
    assert Model.load(run.model, QUICK_BEST, torch.device("cpu")).adapters[0].new_inputs == ("complexity",)
    assert run.accuracy(truth) > 0.6


def test_a_coarse_label_teaches_one_of_these(home):
    """The homes are labelled only as residential, save a few that are houses."""
    fine = home.truth.map(
        {"residential": "house", "commercial": "office", "educational": "school", "communal": "civic"}
    )
    labels = fine[home.labels.index]
    labels[labels.index[labels == "house"][20:]] = "residential"
    run = home.trained(labels, "best", scheme=ELEVEN)
    assert run.accuracy(fine) > 0.9
    assert set(run.verdicts["type"][labels.index[labels == "residential"]]) <= {"house", "apartments"}
    assert run.verdicts["fine_type"].equals(run.verdicts["type"])


def test_the_loss_of_a_coarse_label_is_that_of_its_classes_together():
    logits, allowed = torch.tensor([[0.2, 0.3, 0.5]]).log(), torch.tensor([[True, True, False]])
    assert partial_label_losses(logits, allowed).item() == pytest.approx(-np.log(0.5))


def test_without_lightgbm_a_models_trees_still_answer_but_none_is_grown(home, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert home.trained(home.labels[:60], "best", model=model).summary["learners"] == ["unimp", "trees"]
    run = home.trained(home.labels[:200], "best")
    assert run.summary["learners"] == ["unimp"]
    assert run.accuracy(home.truth) > 0.85
