import numpy as np
import pandas as pd
import pytest

from bfr_training.best.edges import SENDER_FEATURES, neighbour_hop
from bfr_training.data.city import MAX_LABELLED, MIN_PER_CLASS, NODE_LIMIT, _last_examples
from bfr_training.data.known_labels import LABEL_REACH, NO_LABEL
from tests.support.graphs import city_of


def distances_from(town, node):
    places = town.nodes.to_pandas().set_index("node")[["x", "y"]]
    return pd.Series(np.hypot(*(places - places.loc[node]).T.to_numpy()), places.index)


def test_the_nearest_labels_match_the_oracle_and_none_is_of_the_own_source_row(town):
    rng = np.random.default_rng(0)
    labels = town.labels[:200].to_frame("label").assign(source_row=rng.integers(8, size=200))
    city, radii = city_of(town, labels), rng.choice([0, 0, 30, 70], 40)
    asked = city.labelled.places[:40]
    for node, radius, nearest in zip(asked["node"], radii, city.known.nearest(asked, 12, radii), strict=True):
        others = distances_from(town, node)[labels.index[labels["source_row"] != labels["source_row"][node]]]
        expected = others[others.between(radius, LABEL_REACH)].nsmallest(12).index
        assert city.known.places["node"][nearest[nearest != NO_LABEL]].tolist() == expected.tolist()


def test_the_edges_from_neighbours_match_the_oracle_across_tiles(town):
    asked, table = city_of(town, town.labels).sample.take(slice(60)), town.edges.to_pandas()
    hop = neighbour_hop(asked)
    for i, node in enumerate(asked.nodes):
        lengths = table.loc[table["source"] == node, "length"].nsmallest(8)[lambda far: far < LABEL_REACH]
        assert hop.edge_features[hop.edges[1] == i, SENDER_FEATURES + 2].numpy() * 150 == pytest.approx(
            lengths.to_numpy(), abs=0.01
        )


def test_a_capped_sample_stays_near_its_cap_and_one_at_the_cap_is_whole():
    counts = np.array([12_000_000, 2_000_000, 900_000, 20_000, 4_000, 100, 0])
    drawn = counts * (_last_examples(counts) / NODE_LIMIT)
    assert drawn.sum() == pytest.approx(MAX_LABELLED, rel=0.02)
    assert (drawn >= np.minimum(counts, MIN_PER_CLASS) - 1).all()
    assert (_last_examples(np.array([MAX_LABELLED - 3, 3, 0])) == NODE_LIMIT).all()


def test_a_capped_sample_keeps_the_rare_classes(home, monkeypatch):
    monkeypatch.setattr("bfr_training.data.city.MAX_LABELLED", 100)
    monkeypatch.setattr("bfr_training.data.city.MIN_PER_CLASS", 200)
    counts = home.truth[city_of(home, home.truth).labelled.nodes].value_counts()
    assert counts["communal"] == (home.truth == "communal").sum()
    assert counts["residential"] < 0.7 * (home.truth == "residential").sum()
