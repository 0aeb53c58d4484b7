"""Expected buildings and floor area by zone and class, with 90% intervals, from sums that batches can add up.

A building adds `area * (main_share * is_of_class + further_share)` to a class, where the area and the class are both
uncertain. A total's variance is that of nested random effects, and its interval that of the beta distribution with
its mean and variance, between the least and the most that it can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import betaincinv

from bfr.results.buckets import Buckets, by_hash
from bfr.results.exports.zones.errors import BLOCK, DISTRICT, Errors, type_loadings
from bfr.results.exports.zones.running_sum import RunningSum, sums_by_group

QUANTILES = {"low": 0.05, "high": 0.95}
WIDTH_OF_80_PERCENT = 2.56  # in standard deviations
MOST_DEVIATIONS = 5  # by which a building's floor area may exceed its estimate
# A building's own error of floors has heavy tails, most of all in the large buildings that decide a small zone's total.
# Its variance counts so many times: chosen on fourteen benchmark cities.
HEAVY_TAILS = 2.0
SIZE_COLUMNS = ("part_of", "footprint_area", "floor_area", "floor_area_source")
ESTIMATE_COLUMNS = ("floor_area_estimate", "floors_low", "floors_high")
CELL = ["zone", "district_x", "district_y", "block_x", "block_y"]
DISTRICT_CELL = CELL[:3]
SHARED_ERRORS = ("type", "floors")


@dataclass
class ZoneSums:
    classes: Sequence[str]
    type_errors: Errors | None  # None where the types have no probabilities
    floor_errors: Errors | None
    buckets: int = 1  # among which the districts are shared out, so that only one's blocks are in memory at a time
    _moments: RunningSum = field(default_factory=RunningSum, init=False)  # by zone; columns are (moment, total)
    _loadings: dict[str, Buckets] = field(init=False)  # by error: the totals' loadings, summed by CELL in each batch

    def __post_init__(self) -> None:
        schema = pa.schema(dict.fromkeys(CELL, pa.int64()) | dict.fromkeys(self.totals, pa.float64()))
        self._loadings = {error: Buckets(schema) for error in self._shared_errors}

    @property
    def _shared_errors(self) -> dict[str, Errors]:
        known = zip(SHARED_ERRORS, (self.type_errors, self.floor_errors), strict=True)
        return {name: errors for name, errors in known if errors}

    @property
    def totals(self) -> list[str]:
        """The names of what is summed."""
        return [
            "floor_area",
            *(f"{name}_{measure}" for measure in ("buildings", "floor_area") for name in self.classes),
        ]

    @property
    def zone_count(self) -> int:
        """How many zones have been seen at least."""
        return self._moments.groups

    def add(self, buildings: pd.DataFrame, zones: np.ndarray, offsets: np.ndarray) -> None:
        """Takes rows of buildings.parquet, each one's zone, and its x and y from that zone's corner."""
        terms = self._terms(buildings)
        loadings = {error: terms.pop(error) for error in SHARED_ERRORS}
        corners = np.hstack([offsets // DISTRICT, offsets // BLOCK]).astype(np.int64)
        cells = pd.MultiIndex.from_arrays([zones, *corners.T], names=CELL)
        for error, buckets in self._loadings.items():
            sums = sums_by_group(pd.DataFrame(loadings[error], cells, self.totals)).reset_index()
            buckets.add(pa.table(sums), by_hash(sums[DISTRICT_CELL].to_numpy(), self.buckets))
        index = pd.Index(zones, name="zone")
        moments = {name: pd.DataFrame(values, index, self.totals) for name, values in terms.items()}
        self._moments.add(pd.concat(moments, axis=1))

    def intervals(self) -> pd.DataFrame:
        """By zone: `<total>_expected`, `_low` and `_high`, each null where a building lacks what it needs."""
        moments = self._moments.sums()
        variance, by_zone = moments["own_variance"], {}
        for name, errors in self._shared_errors.items():
            by_zone[name], shared = _shared_variance(self._loadings[name], errors)
            variance = variance + shared
        if self.floor_errors:
            variance = variance + self.floor_errors.use * self._by_use(by_zone["floors"])
        ends = {"expected": moments["mean"]} | _beta_ends(moments["mean"], variance, moments["least"], moments["most"])
        # A beta distribution has no mass at its end, but a small zone may well hold no building of a class.
        may_hold_none = (moments["log_of_none"] > np.log(QUANTILES["low"])) & ends["low"].notna()
        ends["low"] = ends["low"].mask(may_hold_none, moments["least"])
        return pd.DataFrame({f"{total}_{end}": ends[end][total] for total in self.totals for end in ends})

    def _by_use(self, loadings: pd.DataFrame) -> pd.DataFrame:
        """By zone: the variance that an error of floors for each class adds, if each has a variance of 1.

        The city's whole floor area is calibrated, so each class's error counts less the weighted mean of them all.
        """
        by_zone = loadings[[f"{name}_floor_area" for name in self.classes]]
        weights = by_zone.sum() / max(by_zone.to_numpy().sum(), 1e-9)
        variance = by_zone**2 * (1 - 2 * weights + (weights**2).sum())
        return variance.reindex(columns=self.totals, fill_value=0)

    def _terms(self, buildings: pd.DataFrame) -> dict[str, np.ndarray]:
        """Each building's part in each total: its moments, and its loadings on the two shared errors."""
        sizes = buildings.reindex(columns=[*SIZE_COLUMNS, *ESTIMATE_COLUMNS])
        area, deviation, least_area = (column.to_numpy(float)[:, None] for column in self._floor_areas(sizes))
        probabilities, main, further = self._uses(buildings)
        count, nothing = sizes["part_of"].isna().to_numpy(float)[:, None], np.zeros_like(area)

        def by_total(of_all: np.ndarray, of_buildings: np.ndarray, of_floor_area: np.ndarray) -> np.ndarray:
            return np.hstack([of_all, np.broadcast_to(of_buildings, probabilities.shape), of_floor_area])

        type_scale, type_block = (self.type_errors.scale, self.type_errors.block) if self.type_errors else (np.nan, 0)
        floor_block = self.floor_errors.block if self.floor_errors else 0
        share = main * probabilities + further
        type_variance = type_scale**2 * probabilities * (1 - probabilities)
        type_loading = type_scale * type_loadings(probabilities)
        on_type = by_total(nothing, count * type_loading, area * main * type_loading)
        on_floors = by_total(deviation, nothing, deviation * share)
        from_type = by_total(nothing, count * type_variance, (area**2 + deviation**2) * main**2 * type_variance)
        is_sure, is_possible, most_area = probabilities >= 1, probabilities > 0, area + MOST_DEVIATIONS * deviation
        log_of_not = np.log(np.maximum(1 - probabilities, 1e-9))
        return {
            "log_of_none": by_total(nothing + np.log(1e-9), count * log_of_not, log_of_not),
            "mean": by_total(area, count * probabilities, area * share),
            "least": by_total(least_area, count * is_sure, least_area * (main * is_sure + further)),
            "most": by_total(most_area, count * is_possible, most_area * (main * is_possible + further)),
            "own_variance": from_type - type_block * on_type**2 + (HEAVY_TAILS - floor_block) * on_floors**2,
            "type": on_type,
            "floors": on_floors,
        }

    def _floor_areas(self, sizes: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Each building's expected floor area, its standard deviation, and the least that it can be."""
        area = sizes["floor_area_estimate"].fillna(sizes["floor_area"])
        scale = self.floor_errors.scale if self.floor_errors else np.nan
        in_floors = scale * (sizes["floors_high"] - sizes["floors_low"] + 1) / WIDTH_OF_80_PERCENT
        is_given = sizes["floor_area_source"] == "floors"
        one_floor = np.minimum(sizes["footprint_area"], area).where(sizes["part_of"].isna(), 0)
        return area, (sizes["footprint_area"] * in_floors).mask(is_given, 0), one_floor.mask(is_given, area)

    def _uses(self, buildings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probability of each class, the main use's share of the floor area, and each further use's share."""
        is_type = buildings["type"].to_numpy(object)[:, None] == np.array(self.classes, object)

        def by_class(prefix: str) -> np.ndarray:
            values = buildings.reindex(columns=[prefix + name for name in self.classes]).to_numpy(float)
            return np.where(np.isnan(values), is_type, values)

        further = np.where(is_type, 0, by_class("share_"))
        return by_class("probability_"), 1 - further.sum(axis=1, keepdims=True), further


def _shared_variance(loadings: Buckets, errors: Errors) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By zone: the loadings' sums, and what the errors of a block, a district and the city add to each variance."""
    sums, variances = RunningSum(), RunningSum()
    for bucket in loadings:
        blocks = sums_by_group(bucket.to_pandas().set_index(CELL)).fillna(0)
        districts = blocks.groupby(level=DISTRICT_CELL).sum()
        sums.add(districts.droplevel(DISTRICT_CELL[1:]))
        variances.add(((errors.block - errors.district) * blocks**2).droplevel(CELL[1:]))
        variances.add(((errors.district - errors.city) * districts**2).droplevel(DISTRICT_CELL[1:]))
    return sums.sums(), variances.sums() + errors.city * sums.sums() ** 2


def _beta_ends(
    mean: pd.DataFrame, variance: pd.DataFrame, least: pd.DataFrame, most: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """The QUANTILES, widened to hold the mean where the distribution is too skewed for that."""
    span = (most - least).clip(lower=1e-9)
    position = ((mean - least) / span).clip(1e-9, 1 - 1e-9)
    concentration = (position * (1 - position) * span**2 / variance.clip(lower=1e-18) - 1).clip(0.01, 1e8)
    low, high = (
        least + span * betaincinv(position * concentration, (1 - position) * concentration, quantile)
        for quantile in QUANTILES.values()
    )
    return {"low": np.minimum(low, mean), "high": np.maximum(high, mean)}
