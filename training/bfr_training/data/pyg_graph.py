"""A run's whole graph as one PyTorch Geometric object, for a researcher's own models."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch_geometric.data import Data

from bfr_core.contracts.features import CONTEXT_TEXTS
from bfr_core.contracts.schemas import labels_in
from bfr_core.errors import InputError
from bfr_core.store.stored_run import StoredRun
from bfr_training.data.columns import VOCABULARIES, numbers
from bfr_training.data.known_labels import NO_LABEL

NO_FEATURES = ("node", "id", "x", "y", "parcel_key", *CONTEXT_TEXTS, "source", "target", "tile", "target_tile")
NO_CATEGORY = -1
MASKS = ("train_mask", "val_mask", "test_mask")
TRAIN, VALIDATION, TEST = range(len(MASKS))


def graph_of(run: StoredRun, seed: int | None = None) -> Data:
    """Load the run's graph, with its nodes in the order of their keys. Without a `seed`, the split takes the run's."""
    if not run.record["graph"]:
        raise InputError(f"{run.folder} has no graph. Run it with --method best or nanjing, at least --until graph.")
    nodes, edges = ((run.graph() / name).dataset().to_table() for name in ("nodes", "edges"))
    nodes, edges = nodes.sort_by("node"), edges.sort_by([("source", "ascending"), ("target", "ascending")])
    features, on_edges = ([name for name in table.column_names if name not in NO_FEATURES] for table in (nodes, edges))
    categorical = [name for name in CONTEXT_TEXTS if name in nodes.column_names]
    labels = labels_in(run.graph() / "labels")
    labels = labels.take(pc.index_in(nodes["node"], labels["node"].combine_chunks()))
    y = pc.index_in(labels["label"], pa.array(run.scheme.classes)).fill_null(NO_LABEL).to_numpy()
    xy, is_labelled = np.column_stack([nodes["x"], nodes["y"]]), y != NO_LABEL

    training, parts = run.record["settings"]["training"], np.full(len(nodes), NO_LABEL)
    parts[is_labelled] = split_by_blocks(
        labels.filter(is_labelled),
        blocks=xy[is_labelled] // run.record["settings"]["best"]["block_size"],
        shares={TEST: training["test_share"], VALIDATION: training["validation_share"]},
        rng=np.random.default_rng(training["seed"] if seed is None else seed),
    )
    ends = [np.searchsorted(nodes["node"].to_numpy(), edges[end].to_numpy()) for end in ("source", "target")]
    return Data(
        x=torch.from_numpy(numbers(nodes, features)),
        x_categorical=torch.from_numpy(np.nan_to_num(numbers(nodes, categorical), nan=NO_CATEGORY)).long(),
        edge_index=torch.from_numpy(np.stack(ends)),
        edge_attr=torch.from_numpy(numbers(edges, on_edges)),
        y=torch.tensor(y, dtype=torch.long),
        pos=torch.from_numpy(xy),
        label_mask=torch.from_numpy(is_labelled),
        **{name: torch.from_numpy(parts == part) for part, name in enumerate(MASKS)},
        node=torch.tensor(nodes["node"].to_numpy()),
        id=nodes["id"].to_pylist(),
        feature_names=features,
        categorical_names=categorical,
        vocabularies=[list(VOCABULARIES[name]) for name in categorical],
        edge_feature_names=on_edges,
        classes=list(run.scheme.classes),
    )


def split_by_blocks(
    labels: pa.Table, blocks: np.ndarray, shares: dict[int, float], rng: np.random.Generator
) -> np.ndarray:
    """Assign each label to TRAIN or to a held-out part, by whole blocks.

    The labels of one source row all follow the block of its first label, and all train if one of them is unscorable.

    Args:
        labels: rows of LABELS.
        blocks: the column and row of each label's block, shape (n, 2).
        shares: the share of the blocks that each held-out part takes, in turn. A share above 0 takes at least one
            block, unless that would leave none to train on.
        rng: draws the blocks.
    """
    _, first, source = np.unique(labels["source_row"].to_numpy(), return_index=True, return_inverse=True)
    may_be_held_out = ~np.isin(source, source[~labels["scorable"].to_numpy()])
    distinct, block = np.unique(blocks[first[source]][may_be_held_out], axis=0, return_inverse=True)
    part_of_block, free = np.full(len(distinct), TRAIN), rng.permutation(len(distinct))[1:]
    for part, share in shares.items():
        taken, free = np.split(free, [max(round(share * len(distinct)), int(share > 0))])
        part_of_block[taken] = part
    parts = np.full(len(labels), TRAIN)
    parts[may_be_held_out] = part_of_block[block.ravel()]
    return parts
