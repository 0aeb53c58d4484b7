"""Make the model that bfr ships: cut the listed places from OpenStreetMap extracts, and pretrain on them all.

It writes `model.npz` in --out. The floors are those of the installed model, and floors.py makes them again. If DATA has
registers, the model also carries their scores, by a second model that learned from no part of them.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from accuracy import scores
from cut_places import cut_places
from prepared import Benchmark
from scoring import layers_of

from bfr_core.contracts.model_file import ModelFile, shipped_model
from bfr_core.settings import BestSettings, Settings
from bfr_training.best.model import Model
from bfr_training.devices import CPU
from bfr_training.evaluation.calibration import LAYER_MARKS

SETTINGS = Settings()


def pretrained_model(benchmark: Benchmark, *, held_out: bool) -> Model:
    """Load the model that --out has kept, or pretrain it first."""
    if not benchmark.model_file(held_out=held_out).exists():
        benchmark.pretrain(SETTINGS.best, held_out=held_out)
    return Model.load(benchmark.model_file(held_out=held_out), SETTINGS.best, CPU)


def register_scores(benchmark: Benchmark) -> tuple[dict[str, Any], ...]:
    """Return a record for each register, as bfr_training.evaluation.registers describes them."""
    if not (registers := benchmark.cities("registers")):
        return ()
    model, settings = pretrained_model(benchmark, held_out=True), Settings(best=BestSettings(folds=0))
    table = pd.DataFrame(scores(benchmark, registers, ["none", "scattered"], model, settings)).set_index(
        ["city", "case"]
    )
    return tuple(
        {
            "name": register.name,
            "layers": [layer for layer in layers_of(register) if layer in LAYER_MARKS],
            **table.loc[(register.name, "none"), ["accuracy", "accuracy_by_floor_area"]].astype(float).to_dict(),
            "accuracy_with_labels": float(table.loc[(register.name, "scattered"), "accuracy"]),
        }
        for register in registers
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder for the places, where those already cut are kept")
    parser.add_argument("extracts", nargs="*", type=Path, help=".osm.pbf files that cover the places")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    if options.extracts and (lacking := cut_places(options.extracts, options.data)):
        print(f"No extract covers these places, so the model goes without them: {', '.join(lacking)}.")
    benchmark = Benchmark(options.data, options.out)
    benchmark.build_graphs()
    model, floors = pretrained_model(benchmark, held_out=False), ModelFile.load(shipped_model()).floors
    replace(model, floors=floors, registers=register_scores(benchmark)).save(benchmark.model_file(held_out=False))


if __name__ == "__main__":
    main()
