"""Rows that their own file rules out: a closed shop, a demolished house, a part of a building."""

import pyarrow as pa
import pyarrow.compute as pc

from bfr_core.parsing.cells import as_numbers, as_text
from bfr_core.parsing.headers import plain
from bfr_core.taxonomy.kinds import data_rows

REJECTED_FOR = "(rejected for)"  # a column that a source may add: why the format itself rules a row out, else null
RULES = data_rows("ruled_out.csv")
ANY_DATE, BELOW = "*", "<"  # in a rule's `values`, which are otherwise words
NEVER = r"^[29]999|\D[29]999$"  # the year that databases give for an end that has not come
# A rule that is `only_for` a provider applies to a table with at least two of these columns. Users drop and rename
# columns, so none is required, and one alone may be chance.
PROVIDER_COLUMNS = {
    "overture_places": {"names", "categories", "basiccategory", "taxonomy", "sources", "socials", "operatingstatus"}
}


def is_overture(columns: list[str]) -> bool:
    """Whether the columns are those of Overture's buildings."""
    return bool({"isunderground", "hasparts"} & set(map(plain, columns)))


def ruled_out(table: pa.Table, layer: str) -> pa.ChunkedArray:
    """For each row the reason, or null."""
    names = {plain(name): name for name in table.column_names}
    reasons = pa.chunked_array([pa.nulls(len(table), pa.string())])
    if REJECTED_FOR in table.column_names:
        reasons = table[REJECTED_FOR].cast(pa.string())
    if layer == "buildings" and is_overture(table.column_names) and {"id", "buildingid"} <= names.keys():
        reasons = _with_reason(reasons, as_text(table[names["buildingid"]]).is_valid(), "part of a building")
    for rule in RULES:
        name = names.get(plain(rule["column"]))
        is_of_provider = not rule["only_for"] or len(PROVIDER_COLUMNS[rule["only_for"]] & names.keys()) >= 2
        if rule["layer"] == layer and is_of_provider and name and not pa.types.is_binary(table[name].type):
            reasons = _with_reason(reasons, _matches(table[name], rule["values"]), rule["reason"])
    return reasons


def _matches(cells: pa.ChunkedArray, values: str) -> pa.ChunkedArray:
    """Flag the cells that hold one of a rule's `values`. An empty cell matches none."""
    if values.startswith(BELOW):
        return pa.chunked_array([as_numbers(cells) < float(values.removeprefix(BELOW))])
    text = pc.utf8_lower(as_text(cells))
    if values == ANY_DATE:
        is_date = pc.match_substring_regex(text, "[1-9]")
        return pc.and_not(is_date, pc.match_substring_regex(text, NEVER)).fill_null(False)
    return pc.is_in(text, pa.array(values.split()))


def _with_reason(reasons: pa.ChunkedArray, applies: pa.ChunkedArray, reason: str) -> pa.ChunkedArray:
    return pc.coalesce(reasons, pc.if_else(applies, reason, None))
