"""Whether the reasons are faithful: give a building one kind of evidence from others, and see how the model moves.

It uses the graphs and the model that accuracy.py keeps in --out. The swap reaches the learners' inputs, so it cannot
test the labels nearby, what the Delaunay neighbours send, or the rules that are added by hand.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from prepared import Benchmark
from scoring import labels_of

from bfr_core.settings import BestSettings
from bfr_core.taxonomy.schemes import SIX
from bfr_training.best.adaptation import Adaptation
from bfr_training.best.model import Model
from bfr_training.best.reasons import Explainer
from bfr_training.data.input_evidence import EVIDENCE_NAMES, evidence_of_inputs
from bfr_training.data.inputs import model_inputs
from bfr_training.devices import CPU

BUILDINGS, SWAPS = 1_000, 4


def measure(adaptation: Adaptation) -> dict[str, float]:
    city, known, rng = adaptation.city, adaptation.city.known, np.random.default_rng(0)
    model = adaptation.model_with(adaptation.fit(known, city.example_weights), known)
    buildings = city.sample.take(slice(BUILDINGS))
    predicted, rows = adaptation.predict(model, buildings, known), np.arange(len(buildings.nodes))
    types, rivals = np.argsort(-predicted.prediction.probabilities, axis=1)[:, :2].T
    weights = Explainer(model, predicted).contributions(predicted, types, rivals)

    def log_odds(inputs: np.ndarray) -> np.ndarray:
        with patch("bfr_training.best.ensemble.model_inputs", return_value=inputs):
            logs = adaptation.predict(model, buildings, known).prediction.log_probabilities
        return logs[rows, types] - logs[rows, rivals]

    inputs, groups = model_inputs(buildings.columns, model.ensemble.inputs), evidence_of_inputs(model.ensemble.inputs)
    whole, swappable = log_odds(inputs), np.flatnonzero(groups.any(axis=0))
    falls = np.zeros((len(rows), len(EVIDENCE_NAMES)))
    for evidence in swappable:
        swapped = (np.where(groups[:, evidence], rng.permutation(inputs), inputs) for _ in range(SWAPS))
        falls[:, evidence] = whole - np.mean([log_odds(other) for other in swapped], axis=0)
    first, *_, fifth = swappable[np.argsort(-np.abs(weights[:, swappable]), axis=1)[:, :5]].T
    return {
        "first moves": np.abs(falls[rows, first]).mean(),
        "fifth moves": np.abs(falls[rows, fifth]).mean(),
        "first moves more": np.mean(np.abs(falls[rows, first]) > np.abs(falls[rows, fifth])),
        "first has the right sign": np.mean(falls[rows, first] * weights[rows, first] > 0),
        "correlation": np.corrcoef(falls[:, swappable].ravel(), weights[:, swappable].ravel())[0, 1],
        "log-odds": whole.mean(),
        "unexplained": np.abs(weights.sum(axis=1) - whole).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--count", type=int, default=5, help="of the check cities")
    options = parser.parse_args()
    benchmark, settings = Benchmark(options.data, options.out), BestSettings()
    model, scores = Model.load(benchmark.model_file(held_out=True), settings, CPU), {}
    for folder in benchmark.cities("check")[: options.count]:
        city = benchmark.open(folder.name, labels_of(folder, "scattered"), SIX)
        scores[folder.name] = measure(Adaptation(city, model, settings, 0, CPU))
    table = pd.DataFrame(scores)
    print(table.assign(mean=table.mean(axis=1)).round(2).to_string())


if __name__ == "__main__":
    main()
