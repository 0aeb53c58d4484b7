"""The categorical features and the split that `load_graph` gives."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import bfr
from bfr_core.contracts.features import CONTEXT_TEXTS
from bfr_core.store.stored_run import StoredRun
from bfr_training.data.pyg_graph import MASKS, TEST, TRAIN, VALIDATION, graph_of, split_by_blocks
from tests.support.graphs import label_table
from tests.support.paths import FIXTURES


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(FIXTURES / "format_1.zip", tmp_path)
    return tmp_path / "run"


def split(blocks, shares=(0.2, 0.1), **columns):
    labels = label_table(pd.DataFrame({"label": "a", **columns}, range(len(blocks))))
    cells = np.column_stack(np.divmod(blocks, 7))
    return split_by_blocks(labels, cells, dict(zip((TEST, VALIDATION), shares, strict=True)), np.random.default_rng(0))


def test_the_categories_decode_to_the_stored_texts(folder):
    graph = bfr.load_graph(folder)
    nodes = pd.read_parquet(folder / "graph/nodes").sort_values("node")
    assert graph.x_categorical.dtype == torch.long
    assert "parcel_kind" in graph.categorical_names
    assert graph.x_categorical.min() == -1 < graph.x_categorical.max()
    for name, vocabulary, codes in zip(graph.categorical_names, graph.vocabularies, graph.x_categorical.T, strict=True):
        assert [[*vocabulary, None][code] for code in codes] == nodes[name].tolist()


def test_the_masks_divide_the_labels_by_the_runs_blocks_and_seed(folder):
    run = StoredRun.open(folder)
    run.record["settings"]["best"]["block_size"], run.record["settings"]["training"]["seed"] = 100, 5
    graph = graph_of(run)
    assert torch.equal(sum(graph[name] for name in MASKS), graph.label_mask.long())
    blocks = [set(map(tuple, (graph.pos[graph[name]] // 100).tolist())) for name in MASKS]
    assert sum(map(len, blocks)) == len(set().union(*blocks))
    assert len(blocks[VALIDATION]) == len(blocks[TEST]) == round(0.1 * sum(map(len, blocks))) > 1
    assert torch.equal(graph_of(run, seed=5).test_mask, graph.test_mask)
    assert not torch.equal(graph_of(run, seed=0).test_mask, graph.test_mask)


def test_a_graph_without_context_or_labels_loads(folder):
    run = StoredRun.open(folder)
    for file in (folder / "graph/nodes").rglob("*.parquet"):
        pd.read_parquet(file).drop(columns=list(CONTEXT_TEXTS), errors="ignore").to_parquet(file)
    for file in (folder / "graph/labels").glob("*.parquet"):
        pd.read_parquet(file)[:0].astype({"label": "string"}).to_parquet(file)
    graph = graph_of(run)
    assert graph.x_categorical.shape == (graph.num_nodes, 0)
    assert [graph[name].tolist() for name in MASKS] == [[False] * graph.num_nodes] * 3


def test_a_source_row_stays_together_and_trains_if_it_has_an_unscorable_label():
    labels = pd.DataFrame({"source_row": np.arange(1200) // 3, "scorable": np.arange(1200) % 7 > 0})
    labels["part"] = split(np.arange(1200) // 20, **labels)
    assert labels.groupby("source_row")["part"].nunique().max() == 1
    assert set(labels["part"][~labels["scorable"]]) == {TRAIN}
    assert set(labels["part"]) == {TRAIN, VALIDATION, TEST}


@pytest.mark.parametrize(
    ("blocks", "shares", "counts"),
    [
        (30, (0.2, 0.1), [21, 3, 6]),
        (3, (0.1, 0.1), [1, 1, 1]),
        (2, (0.1, 0.1), [1, 0, 1]),
        (1, (0.1, 0.1), [1, 0, 0]),
        (3, (0, 0.1), [2, 1, 0]),
    ],
)
def test_each_part_has_its_share_of_the_blocks_and_one_block_always_trains(blocks, shares, counts):
    assert np.bincount(split(np.arange(blocks), shares), minlength=3).tolist() == counts
