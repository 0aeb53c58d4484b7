"""What 200 labels from `bfr suggest` gain, beside 200 at random. Reads the folder that accuracy.py wrote.

Each seed sets half of a city's truth aside, to be scored on. Both choose from the other half, and start from the
city's predictions with no labels.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import typed
from prepared import Benchmark
from scoring import macro_f1, truth_in

from bfr.results.review.suggestion import FORM_FEATURES, SHORTLIST, diverse, weighted_uncertainty
from bfr_core.settings import BestSettings, Settings
from bfr_core.taxonomy.schemes import SIX
from bfr_training.best.model import Model
from bfr_training.devices import CPU

COUNT = 200
SETTINGS = Settings(best=BestSettings(folds=0))  # validation changes no type


def scores_in(benchmark: Benchmark, city: Path, model: Model, seed: int) -> dict[str, float]:
    nodes = pd.read_parquet(
        benchmark.out / "graphs" / city.name / "nodes", columns=["id", "node", "x", "y", *FORM_FEATURES]
    )
    nodes = nodes.set_index("id")
    truth = truth_in(city)[lambda truth: truth.index.isin(nodes.index)]

    def predictions(labels: pd.Series) -> pd.DataFrame:
        by_node = typed(benchmark.open(city.name, labels, SIX), model, SETTINGS)[0]
        return by_node.loc[nodes["node"]].set_axis(nodes.index)

    scored, first = truth.sample(frac=0.5, random_state=seed), predictions(truth[:0])
    pool = truth.drop(scored.index)
    uncertainty = pd.Series(weighted_uncertainty(np.stack(first["probabilities"])), first.index)
    shortlist = uncertainty[pool.index].nlargest(SHORTLIST * COUNT).index
    features = nodes.loc[shortlist].drop(columns="node")
    suggested = shortlist[diverse(np.stack(first["probabilities"][shortlist]), features, COUNT)]
    choices = {"random": pool.sample(COUNT, random_state=seed), "suggested": pool[suggested]}
    results = {"none": first} | {name: predictions(labels) for name, labels in choices.items()}
    return {name: macro_f1(scored, rows["type"]) for name, rows in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    benchmark = Benchmark(options.data, options.out)
    model = Model.load(benchmark.model_file(held_out=True), SETTINGS.best, CPU)
    runs = [(city, seed) for seed in options.seeds for city in benchmark.cities("check")]
    table = pd.DataFrame({"city": city.name, **scores_in(benchmark, city, model, seed)} for city, seed in runs)
    print(table.groupby("city").mean().round(3), table.mean(numeric_only=True).round(3).to_dict(), sep="\n\n")


if __name__ == "__main__":
    main()
