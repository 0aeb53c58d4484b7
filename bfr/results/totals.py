"""Counts and areas of groups of buildings. Every floor area comes with the share of buildings that it covers."""

from collections.abc import Sequence

import pandas as pd

from bfr_core.store.stored_run import StoredRun

AREAS = ("footprint_area", "floor_area")
NO_TYPE = "(no type)"


def own_columns(run: StoredRun, *names: str) -> list[str]:
    """Those of the names that bfr wrote in buildings.parquet. Any other column of such a name is the user's."""
    return [name for name in names if name in run.record["results"]["buildings"]["columns"]]


def columns_to_sum(run: StoredRun) -> list[str]:
    """The columns of buildings.parquet that `summed` needs."""
    return own_columns(run, "type", "part_of", *AREAS)


def summed(buildings: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Plain sums, which batches can add up. A part that is nested in a building adds only its floor area."""
    is_whole = buildings["part_of"].isna() if "part_of" in buildings else pd.Series(True, buildings.index)
    has_floors = buildings["floor_area"].notna()
    rows = buildings.assign(
        type=buildings["type"].fillna(NO_TYPE),
        buildings=is_whole,
        with_floors=is_whole & has_floors,
        floor_areas=has_floors,
        footprint_area=buildings["footprint_area"].where(is_whole, 0),
    )
    return rows.groupby(list(by))[["buildings", "with_floors", "floor_areas", *AREAS]].sum()


def totals(sums: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    """Each group's buildings, footprint area, floor area and its coverage, from what `summed` gave."""
    rows = sums.groupby(level=by).sum()
    return pd.DataFrame(
        {
            "buildings": rows["buildings"],
            "footprint_area": rows["footprint_area"].round(2),
            "floor_area": rows["floor_area"].round(2).where(rows["floor_areas"] > 0),
            "floor_area_coverage": rows["with_floors"] / rows["buildings"],
        }
    )
