"""A building's size in the result: what was measured, what is estimated, and how its floor area is shared."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bfr_core.geo.projection import true_area
from bfr_core.storeys import Floors, Heights, Storeys, use_positions
from bfr_core.taxonomy.schemes import Scheme

Columns = dict[str, pa.Array | pa.ChunkedArray]
TENANT_AREA = 150.0  # m² of floor for each POI of another class than its building's
MOST_FOR_TENANTS = 0.5  # of a building's floor area


def measured_sizes(rows: pa.Table, floor_height: float) -> Columns:
    """Floors come from the floors, else from the height. With neither, they stay missing.

    A part that is nested in a building has only the floor area that lies above that building's floors.
    """
    height, floors, host_floors = (rows[name].to_numpy() for name in ("height", "floors", "host_floors"))
    area, count = _areas(rows), rows["floor_count"].to_numpy()
    source = pa.array(["floors", "height"]).take(pa.array(np.isnan(floors).astype(np.int8), mask=np.isnan(count)))
    return _with_nulls(
        footprint_area=area.round(2),
        floor_area=(area * np.maximum(count - np.nan_to_num(host_floors), 0)).round(2),
        floor_count=count,
        height_metres=np.where(np.isnan(height), floors * floor_height, height),
    ) | {"floor_area_source": source}


def floors_of(rows: pa.Table, fine_types: pa.ChunkedArray | None, floor_height: float) -> Floors:
    """A row's own floors, else the trainer's estimate. Where there are no estimates, those of its height and type."""
    if "floors_estimate" in rows.column_names:
        floors = Floors(*(rows[f"floors_{name}"].to_numpy() for name in Floors._fields))
    else:
        heights = Heights(rows["height"].to_numpy(), rows["area"].to_numpy(), use_positions(fine_types))
        floors = Storeys.by_rule(floor_height).floors(heights)
    return floors.unless_given(rows["floors"].to_numpy())


def floors_beneath(rows: pa.Table, hosts: pa.Table, host_estimates: np.ndarray) -> np.ndarray:
    """For each row, the floors that its hosts already count: 0 unless it is nested. `hosts` has the outermost."""
    # `host_floors` is the most that was measured of any host. Above the outermost's own, it is a host's in between.
    measured = rows["host_floors"].to_numpy()
    in_between = np.where(measured > np.nan_to_num(hosts["floor_count"].to_numpy()), measured, 0)
    return np.fmax(host_estimates, in_between)


def estimated_sizes(rows: pa.Table, floors: Floors, beneath: np.ndarray) -> Columns:
    """The floor area takes the mean of the floors, since a sum of medians would fall short."""
    return _with_nulls(
        floors_estimate=floors.estimate,
        floors_low=floors.low,
        floors_high=floors.high,
        floor_area_estimate=(_areas(rows) * np.maximum(floors.mean - beneath, 0)).round(2),
    )


def shares_of(rows: pa.Table, floors: Floors, answers: Columns, scheme: Scheme, types: tuple[str, ...]) -> Columns:
    """Each POI of another class takes TENANT_AREA, or one floor if that is smaller. The own type has the rest."""
    own = pc.index_in(answers["type"], pa.array(types)).to_numpy()
    tenants = np.zeros((len(rows), len(types)), np.float32)
    for position, name in enumerate(scheme.classes):
        if name in scheme.class_of.values():
            # By kinds, because a home's POI is no tenant in a house, though it counts for `apartments`.
            is_tenant = np.array([scheme.kinds_of(host) != scheme.kinds_of(name) for host in types])[own]
            tenants[:, position] = np.where(is_tenant, answers[f"pois_{name}"].fill_null(0).to_numpy(), 0)
    each = np.minimum(TENANT_AREA / _areas(rows), 1) / np.fmax(floors.estimate, 1)
    each = np.minimum(each, MOST_FOR_TENANTS / np.maximum(tenants.sum(axis=1), 1))
    shares = tenants * each[:, None].astype(np.float32)
    shares[np.arange(len(rows)), own] = 1 - shares.sum(axis=1)
    return {f"share_{name}": pa.array(shares[:, position]) for position, name in enumerate(types)}


def _areas(rows: pa.Table) -> np.ndarray:
    return true_area(rows["area"].to_numpy(), rows["x"].to_numpy())


def _with_nulls(**columns: np.ndarray) -> Columns:
    return {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
