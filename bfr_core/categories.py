"""Providers' categories, looked up in their tables to give a kind."""

import re
from functools import cache
from typing import NamedTuple

from bfr_core.kinds import UNKNOWN, data_rows

CHINESE_PROVIDERS = ("amap", "baidu")


class Reading(NamedTuple):
    kind: str
    provider: str | None = None


def read_category(category: str, layer: str) -> Reading:
    """The kind of a category, and whose it is. Of several joined by `|`, the first that is known counts."""
    readings = (_read_one(part.strip().casefold(), layer) for part in category.split("|"))
    return next((reading for reading in readings if reading.kind != UNKNOWN), Reading(UNKNOWN))


def _read_one(category: str, layer: str) -> Reading:
    code = re.fullmatch(r"([0-9]+)(?:\.0+)?", category)
    if layer == "roads":
        if code:
            return Reading(_table("baidu_roads").get(code[1], "street"), "baidu")
        return _first_of("osm", "osm_roads", category.removeprefix("highway="))
    if code and layer == "parcels":
        return _first_of("baidu", "baidu_parcels", code[1])
    if code and len(code[1]) <= 6:
        # Spreadsheets drop the leading zero. Codes grow two digits a level, and the longest prefix wins.
        digits = code[1].zfill(len(code[1]) + len(code[1]) % 2)
        return _first_of("amap", "amap", digits, digits[:4], digits[:2])
    key, _, value = (part.strip() for part in category.partition("="))
    return _first_of("osm", "osm", f"{key}={value.split(';')[0]}", f"{key}=*") if value else Reading(UNKNOWN)


def _first_of(provider: str, table: str, *categories: str) -> Reading:
    kinds = _table(table)
    return next((Reading(kinds[c], provider) for c in categories if c in kinds), Reading(UNKNOWN))


@cache
def _table(name: str) -> dict[str, str]:
    return {row["category"].casefold(): row["kind"] for row in data_rows(f"categories/{name}.csv")}
