"""Score the methods on benchmark cities, in the schemes six, seven and four.

Each city is a folder of GeoParquet layers with `truth.parquet` (id, six, seven) and `labels_scattered.csv`.
A score counts only buildings whose label was not given, and a building with no type counts as wrong.
"""

import argparse
from itertools import product
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import bfr
from bfr_core.schemes import FOUR
from bfr_core.settings import SPATIAL_LAYERS
from bfr_spark.session import sedona_session

MIN_SUPPORT = 10  # rarer classes are too noisy for the mean


def truth_in(city: Path, scheme: str) -> pd.Series:
    truth = pd.read_parquet(city / "truth.parquet").set_index("id")
    if scheme == "four":
        four = truth["six"].mask(truth["seven"] == "hotel", "residential")
        return four[four.isin(FOUR.classes)]
    return truth[scheme].dropna()


def macro_f1(truth: pd.Series, result: Path) -> float:
    types = pd.read_parquet(result / "buildings.parquet", columns=["id", "type"]).set_index("id")["type"]
    counts = truth.value_counts()
    classes = counts.index[counts >= MIN_SUPPORT]
    return f1_score(truth, types.reindex(truth.index).fillna(""), labels=classes, average="macro", zero_division=0)


def score(city: Path, scheme: str, method: str, out: Path) -> float:
    truth, labels = truth_in(city, scheme), None
    if method != "beijing":
        given = truth.index.isin(pd.read_csv(city / "labels_scattered.csv")["id"])
        labels = out / f"{city.name}-{scheme}-labels.csv"
        truth[given].rename("label").to_csv(labels)
        truth = truth[~given]
    layers = {layer: city / f"{layer}.parquet" for layer in SPATIAL_LAYERS}
    result = bfr.run(
        None, **layers, labels=labels, scheme=scheme, method=method, out=out / f"{city.name}-{scheme}-{method}"
    )
    return macro_f1(truth, result.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cities", nargs="+", type=Path)
    parser.add_argument("--schemes", nargs="+", default=["six", "seven", "four"])
    parser.add_argument("--methods", nargs="+", default=["beijing", "nanjing", "best"])
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with sedona_session({}, options.out / "spark.log"):  # one start serves every run
        for scheme, method in product(options.schemes, options.methods):
            scores = pd.Series({city.name: score(city, scheme, method, options.out) for city in options.cities})
            print(scheme, method, scores.round(3).to_dict(), f"mean {scores.mean():.3f}", flush=True)


if __name__ == "__main__":
    main()
