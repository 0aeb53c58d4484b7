from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bfr_core.features import FOOTPRINT_FEATURES, POI_COUNTS
from bfr_core.schemes import FOUR
from bfr_core.settings import TrainingSettings
from bfr_core.storage import Location
from bfr_core.tables import EDGES, LABELS, NODES
from bfr_core.training_job import TrainingJob
from bfr_core.work import Stage
from bfr_spark.arrays import triangulation

QUICK = TrainingSettings(max_steps=200, learning_rate=0.02, heads=2, head_width=8, tiles_per_step=2, device="cpu")


class Quarters:
    """A town whose classes lie in squares, with features that are noise: only neighbours' labels can tell them."""

    def __init__(self, folder):
        self.folder, self.runs = folder, 0
        rng = np.random.default_rng(0)
        xy = rng.uniform(0, 800, (1500, 2)).round(4)
        tile = np.array([f"x{x}y{y}" for x, y in (xy // 230).astype(int)])
        node = rng.choice(2**62, len(xy), replace=False)
        self.truth = pd.Series(np.array(FOUR.classes)[(xy // 400).astype(int) @ [1, 2]], node)
        self.labels = self.truth.sample(frac=0.6, random_state=0)

        features = {name: rng.uniform(1, 2, len(xy)) for name in FOOTPRINT_FEATURES}
        counts = {name: rng.poisson(0.02, len(xy)) for name in POI_COUNTS.values()}
        nodes = {"node": node, "id": node.astype(str), "x": xy[:, 0], "y": xy[:, 1], **features, **counts}
        a, b = triangulation.edges(xy).T
        edges = {"source": node[a], "target": node[b], "length": np.hypot(*(xy[a] - xy[b]).T), "target_tile": tile[b]}
        self.nodes, self.edges = pa.table(nodes, NODES), pa.table(edges, EDGES)
        for name, table, tiles in (("nodes", self.nodes, tile), ("edges", self.edges, tile[a])):
            pq.write_to_dataset(table.append_column("tile", [tiles]), folder / "work/graph" / name, ["tile"])

    def job(self, labels, **settings):
        self.runs += 1
        work = Location.of(str(self.folder / "work"))
        given, output = Stage(work / f"labels{self.runs}"), Stage(work / f"train{self.runs}")
        (given / "labels" / "0.parquet").write_table(pa.table({"node": labels.index, "label": labels}, LABELS))
        return TrainingJob(Stage(work / "graph"), given, output, FOUR, replace(QUICK, **settings))


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return Quarters(tmp_path_factory.mktemp("quarters"))
