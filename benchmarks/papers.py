"""Macro-F1 of `nanjing`, by default and with the paper's settings, beside a plain whole-graph UniMP.

Each is given a city's scattered labels in the scheme `six`, and is scored on the rest.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
from scoring import labels_of, macro_f1, truth_in
from torch import Tensor, nn
from torch_geometric.nn import MaskLabel, TransformerConv
from torch_geometric.utils import k_hop_subgraph

from bfr.config import load_settings
from bfr_core.contracts.schemas import completed_labels
from bfr_core.settings import TrainingSettings
from bfr_core.store.storage import Location
from bfr_core.taxonomy.schemes import SIX
from bfr_training.data.graph_tables import GraphTables
from bfr_training.nanjing.encoding import Encoder
from bfr_training.nanjing.training import train
from bfr_training.workers import Workers

PRESET = Path(__file__).parents[1] / "conf" / "nanjing.toml"


class PlainUniMP(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.embed, self.add_labels = nn.Linear(features, 64), MaskLabel(classes, 64)
        self.hidden = TransformerConv(64, 16, 4, beta=True, edge_dim=1)
        self.activate = nn.Sequential(nn.LayerNorm(64), nn.ReLU(), nn.Dropout(0.1))
        self.output = TransformerConv(64, classes, 4, concat=False, beta=True, edge_dim=1)

    def forward(self, x: Tensor, y: Tensor, shown: Tensor, edges: Tensor, lengths: Tensor) -> Tensor:
        x = self.add_labels(self.embed(x), y, shown)
        return self.output(self.activate(self.hidden(x, edges, lengths)), edges, lengths)


def plain(encoder: Encoder, labels: pa.Table) -> pd.Series:
    """250 steps on every label, with half of them hidden and the classes weighted. No checkpoint is chosen."""
    nodes, links = ((encoder.graph.folder / name).dataset().to_table() for name in ("nodes", "edges"))
    ends = [pc.index_in(links[end], nodes["node"]) for end in ("source", "target")]
    x, edges, lengths = map(torch.tensor, (encoder.nodes(nodes), np.array(ends, np.int64), encoder.edges(links)))
    label = labels["label"].take(pc.index_in(nodes["node"], labels["node"]))
    y = torch.tensor(pc.index_in(label, pa.array(SIX.classes)).fill_null(-1).to_numpy()).long()
    weights = y[y >= 0].bincount(minlength=len(SIX.classes)).clamp(min=1) ** -0.5
    # Nothing more than two hops from a label reaches the loss.
    near, near_edges, _, kept = k_hop_subgraph(torch.where(y >= 0)[0], 2, edges, True, len(y), directed=True)

    torch.manual_seed(0)
    model = PlainUniMP(x.shape[1], len(SIX.classes))
    optimiser = torch.optim.Adam(model.parameters(), 0.005, weight_decay=0.0005)
    for _ in range(250):
        shown = MaskLabel.ratio_mask(y[near] >= 0, 0.5)
        hidden = (y[near] >= 0) & ~shown
        logits = model(x[near], y[near], shown, near_edges, lengths[kept])
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits[hidden], y[near][hidden], weights).backward()
        optimiser.step()
    with torch.no_grad():
        predicted = model.eval()(x, y, y >= 0, edges, lengths).argmax(dim=1)
    return pd.Series(np.array(SIX.classes)[predicted.numpy()], nodes["node"].to_numpy())


def nanjing(encoder: Encoder, labels: pa.Table, settings: TrainingSettings) -> pd.Series:
    with TemporaryDirectory() as out:
        train(encoder, labels, settings, Workers(torch.device("cpu")), Location.of(out))
        return pd.read_parquet(Path(out, "verdicts")).set_index("node")["type"]


def load(city: Path, graph: Path) -> tuple[Encoder, pa.Table, pd.Series]:
    """With the labels that are given, and the truth of the other buildings by node."""
    node_of = pq.read_table(graph / "nodes", columns=["id", "node"]).to_pandas().set_index("id")["node"]
    given = labels_of(city, "scattered")
    truth = truth_in(city).drop(given.index)
    given = given[given.index.isin(node_of.index)].rename(node_of)
    labels = completed_labels(pa.table({"node": given.index, "label": given}))
    truth.index = node_of.reindex(truth.index, fill_value=-1)
    return Encoder(SIX, GraphTables(Location.of(str(graph)))), labels, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path, help="a folder with NAME/nodes and NAME/edges for each city")
    parser.add_argument("cities", nargs="+", type=Path)
    options = parser.parse_args()
    methods = {
        "default": partial(nanjing, settings=TrainingSettings()),
        "paper": partial(nanjing, settings=load_settings(PRESET, {}).training),
        "plain": partial(plain),
    }
    scores = pd.DataFrame(columns=list(methods), dtype=float)
    for city in options.cities:
        encoder, labels, truth = load(city, options.graphs / city.name)
        scores.loc[city.name] = [macro_f1(truth, method(encoder, labels)) for method in methods.values()]
    scores.loc["mean"] = scores.mean()
    print(scores.round(3).to_string())


if __name__ == "__main__":
    main()
