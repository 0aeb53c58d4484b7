"""Time one town out of a large GeoParquet folder, beside the same town alone. Run it on an idle machine.

CITY holds GeoParquet layers, as for `speed.py`. Its rows are first saved as Overture saves them: in the order of a
Hilbert curve, in several files, with a bbox covering. The town alone is the rows within 3 km of the boundary, and all
the roads within 8 km.
"""

import argparse
import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scoring import layers_of
from speed import bfr_run

FILE_ROWS, GROUP_ROWS = 500_000, 50_000
TOWN_DEGREES, MARGIN_DEGREES, ROAD_DEGREES = 0.03, 0.035, 0.1


def lay_out(city: Path, folder: Path) -> str:
    """Writes `province/` and `town/`, and gives the boundary, which lies round the median building."""
    box = None
    for name, file in layers_of(city).items():
        rows = gpd.read_parquet(file)
        bounds = rows.bounds.to_numpy()
        box = box or shapely.Point(np.median(bounds[:, :2], axis=0)).buffer(TOWN_DEGREES / 2).envelope
        rows = rows.iloc[np.argsort(rows.hilbert_distance(), kind="stable")].reset_index(drop=True)
        (folder / "province" / name).mkdir(parents=True, exist_ok=True)
        for first in range(0, len(rows), FILE_ROWS):
            part = folder / "province" / name / f"part-{first // FILE_ROWS:05}.parquet"
            rows[first : first + FILE_ROWS].to_parquet(
                part, index=False, write_covering_bbox=True, row_group_size=GROUP_ROWS
            )
        west, south, east, north = box.buffer(ROAD_DEGREES if name == "roads" else MARGIN_DEGREES).bounds
        (folder / "town").mkdir(exist_ok=True)
        near = rows.cx[west:east, south:north]
        near.to_parquet(folder / "town" / f"{name}.parquet", index=False, write_covering_bbox=True)
    assert box
    labels = pd.read_csv(city / "labels.csv", dtype=str)
    ids = pd.read_parquet(folder / "town/buildings.parquet", columns=["id"])["id"].astype(str)
    labels[labels["id"].isin(ids)].to_csv(folder / "town/labels.csv", index=False)
    return ",".join(map(str, box.bounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("city", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    if not (saved := options.out / "boundary.txt").exists():
        saved.write_text(lay_out(options.city, options.out))
    town, boundary = options.out / "town", f"--boundary={saved.read_text()}"
    cases = {"alone": {}, "out_of_province": {name: options.out / "province" / name for name in layers_of(town)}}
    ratios = []
    for _ in range(options.rounds):
        figures = {case: bfr_run(town, options.out / case, boundary, layers=files) for case, files in cases.items()}
        ratios.append(figures["out_of_province"]["seconds"] / figures["alone"]["seconds"])
        print(json.dumps(figures), flush=True)
    alone, cut = (pd.read_parquet(options.out / case / "buildings.parquet", columns=["id", "type"]) for case in cases)
    verdict = {"buildings": len(alone), "same_types": alone.equals(cut)}
    print(json.dumps(verdict | {"out_of_province / alone": round(float(np.median(ratios or [np.nan])), 2)}))


if __name__ == "__main__":
    main()
